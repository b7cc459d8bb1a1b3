"""Write a store of every kind from invented data, with the answers that this version gives from them.

    python tests/store/write_every_kind.py ARCHIVE.tar.xz

Run it once with each release that brings a new format, and never replace an archive. Everything is
written under `memory://example`, so that the stores name no real folder.
"""

import calendar
import io
import json
import sys
import tarfile
import warnings

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.io
import scipy.sparse

import tensormill as tm

HOME = "memory://example"
PEOPLE = ["ana", "bo", "chen", "dee", "eli", "Zoë"]
WORDS = {
    "en": ["orchard apples harvest pruning cider haven", "harbour ships tides anchored won don café"],
    "pt": ["maçã maçãs plantação plantações colheita", "navio navios embarcação embarcações marés"],
    "fr": ["récolte récoltées pommes vérité vérités", "marée marées navires amarré sécurité"],
}
QUERIES = {
    "en": ["apples in the haven", "Don won't anchor", "CAFE ships"],
    "pt": ["plantações", "plantacao", "embarcação marés"],
    "fr": ["vérités", "recoltees", "sécurité"],
}
generator = np.random.default_rng(0)
files = fsspec.filesystem("memory")


def put(name, content):
    files.pipe(f"{HOME}/{name}", content if isinstance(content, bytes) else content.encode())
    return f"{HOME}/{name}"


def store(name):
    return f"{HOME}/{name}.zarr"


def saved(save, *values):
    save(stream := io.BytesIO(), *values)
    return stream.getvalue()


def prose(language, topic):
    return " ".join(generator.choice(WORDS[language][topic].split(), 12))


def events(count):
    """Two teams, one busy in each half of the year."""
    for _ in range(count):
        team = generator.integers(2)
        sender, recipient = generator.choice(PEOPLE[3 * team : 3 * team + 3], 2, replace=False)
        if generator.random() < 0.1:
            recipient = PEOPLE[3 - 3 * team]
        yield (
            str(sender),
            str(recipient),
            1 + 6 * team + generator.integers(6),
            1 + generator.integers(28),
            team,
        )


def write_tables():
    rows = [(a, b, f"2024-{month:02}-{day:02}") for a, b, month, day, _ in events(150)]
    names = ["sender", "recipient", "time"]
    log = put("log.csv", "".join(",".join(row) + "\n" for row in [names, *rows]))
    table = pa.table(dict(zip(names, zip(*rows[:40], strict=True), strict=True)))
    parquet = put("log.parquet", saved(lambda stream: pyarrow.parquet.write_table(table, stream)))
    lines = put("log.jsonl", "".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    graph = {"modes": "sender,recipient,time:month", "same": "sender,recipient"}
    for name, file in {"table": log, "parquet": parquet, "json-lines": lines}.items():
        tm.ingest_table(file, store(name), **graph)
    cleaning = {"drop_repeats": True, "weight": "log", "normalize": "time", "min_count": 2}
    tm.ingest_table(log, store("cleaned"), **graph, **cleaning)
    tm.ingest_table(log, store("ragged"), modes="sender,time:month,recipient", ragged=True)
    tm.ingest_table(log, store("unobserved"), **graph, absent="unobserved")
    put("mode-1-who.map", "ana\nbo\nchen\n")
    tm.ingest_tns(put("x.tns", "1 1 1 2.5\n2 2 1 -1\n3 1 2 4\n"), store("tns"))


def write_matrices():
    traits = "".join(f"{name},{at % 3},{at // 3},{at + 0.5}\n" for at, name in enumerate(PEOPLE))
    tm.ingest_matrix(put("wide.csv", "who,a,b,c\n" + traits), store("wide"), modes="sender,trait")
    series = generator.normal(size=(6, 40))
    series[1::2, 1:] += 2 * series[::2, :-1]
    rows = [
        ["name", *range(1981, 2021)],
        *([name, *row] for name, row in zip(PEOPLE, series.round(2), strict=True)),
    ]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    tm.ingest_matrix(put("series.csv", text), store("series"), modes="country,year")
    matrix = scipy.sparse.coo_array(np.array([[1.0, 0, 2], [0, 3, 0]]))
    tm.ingest_matrix(put("x.mtx", saved(scipy.io.mmwrite, matrix)), store("matrix-market"))
    tm.ingest_matrix(put("x.npz", saved(scipy.sparse.save_npz, matrix)), store("npz"))
    tm.tensor(np.arange(24.0).reshape(2, 3, 4)).save(store("array"))


def write_text():
    for language in WORDS:
        rows = [
            {"id": f"d{at}", "text": prose(language, at % 2), "place": ["Évora", "Oslo"][at % 2]}
            | {"date": f"2024-{1 + at % 3:02}-05", "lang": language}
            for at in range(16)
        ]
        file = put(f"{language}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        tm.ingest_text(file, store(f"text-{language}"), language=language, entities="place")
        tm.svd(store(f"text-{language}"), 3, output=store(f"index-{language}"))
    tm.ingest_text(f"{HOME}/en.jsonl", store("text-by-month"), by="date:month")
    tm.ingest_text([], store("parallel"), parallel={code: f"{HOME}/{code}.jsonl" for code in WORDS})
    tm.parafac2(store("parallel"), 2, output=store("languages"))
    tm.tucker1(store("parallel"), 2, output=store("languages-tucker1"))
    tm.index(store("languages"), [f"{HOME}/pt.jsonl"], store("collection"), language_column="lang")
    more = put(
        "more.jsonl", json.dumps({"id": "new", "text": "plantações de maçãs", "place": "Évora"}) + "\n"
    )
    tm.add(store("index-pt"), [more], store("index-added"))


def write_mail():
    messages = [
        f"From {a}@example.org Mon Jan  1 00:00:00 2024\nFrom: {a.title()} <{a}@example.org>\n"
        f"To: {b}@example.org\nDate: {day} {calendar.month_abbr[month]} 2024 10:00:00 +0000\n"
        f"Message-ID: <{at}@example.org>\nSubject: note {at}\n"
        f"Content-Type: text/plain; charset=utf-8\n\n{prose('en', team)}\n\n".replace("ë@", "e@")
        for at, (a, b, month, day, team) in enumerate(events(60))
    ]
    box = put("inbox.mbox", "".join(messages))
    for tensor in ("graph", "terms", "messages"):
        tm.ingest_mail(box, store(f"mail-{tensor}"), tensor=tensor)
    tm.ingest_mail(box, store("mail-filtered"), exclude="dee@example.org")
    tm.dedicom(store("mail-graph"), 2, output=store("mail-roles"), starts=2)
    tm.svd(store("mail-messages"), 3, output=store("mail-index"))


FITS = {
    "cp": ("cp", "table", {"rank": 2}),
    "cp-nonnegative": ("cp", "table", {"rank": 2, "nonnegative": True}),
    "cp-poisson": ("cp", "table", {"rank": 2, "loss": "poisson"}),
    "cp-completion": ("cp", "unobserved", {"rank": 2, "complete": True}),
    "cmtf": ("cmtf", "table", {"rank": 2, "side": [store("wide")]}),
    "svd": ("svd", "series", {"rank": 2}),
    "dedicom": ("dedicom", "table", {"rank": 2, "starts": 2}),
    "parafac2": ("parafac2", "ragged", {"rank": 2}),
    "tucker": ("tucker", "table", {"rank": [2, 2, 2]}),
    "tucker1": ("tucker1", "ragged", {"rank": 2}),
    "lda": ("lda", "text-en", {"rank": 2}),
    "ctm": ("ctm", "text-pt", {"rank": 2}),
    "granger": ("granger", "series", {"rank": 3}),
    "communities": ("communities", "table", {"rank": 2}),
}


def answers(name):
    """What a later version must give too."""
    opened = tm.open(store(name))
    found = {"modes": opened.modes, "labels": [labels.tolist() for labels in opened.labels]}
    if isinstance(opened, tm.Tensor):
        indices, values = opened.to_coo()
        return found | {"indices": indices.tolist(), "values": values.tolist(), "absent": opened.absent}
    return found | {
        "ids": list(map(int, opened.component_ids)),
        "weights": opened.weights.tolist(),
        "factors": [factor.tolist() for factor in opened.factors],
        "parts": {key: part.tolist() for key, part in opened.parts.items()},
    }


def searches():
    for index, language in {
        "index-en": "en",
        "index-pt": "pt",
        "index-fr": "fr",
        "index-added": "pt",
        "mail-index": "en",
    }.items():
        yield index, QUERIES[language], {}
    for language, queries in QUERIES.items():
        yield "collection", queries, {"language": language}


def main(archive):
    warnings.simplefilter("ignore", tm.TensormillWarning)
    for write in (write_tables, write_matrices, write_text, write_mail):
        write()
    for name, (model, tensor, options) in FITS.items():
        getattr(tm, model)(store(tensor), output=store(name), max_iter=30, **options)
    tm.model(([2.0], [np.ones((2, 1)), np.ones((3, 1))])).save(store("from-factors"))
    names = [path.rpartition("/")[2].removesuffix(".zarr") for path in files.glob(f"{HOME}/*.zarr")]
    texts = {"index-pt": "pt", "lda": "en", "ctm": "pt"}
    record = {
        "stores": {name: answers(name) for name in names},
        "fits": FITS,
        "searches": [
            [index, query, options, tm.search(store(index), query=[query], **options)["queries"][0]]
            for index, queries, options in searches()
            for query in queries
        ],
        "vectors": [
            [name, QUERIES[language], tm.open(store(name)).transform(QUERIES[language]).tolist()]
            for name, language in texts.items()
        ],
    }
    put("answers.json", json.dumps(record))
    with tarfile.open(archive, "x:xz") as tar:
        for path in files.find(HOME):
            member = tarfile.TarInfo(path.removeprefix("/example/"))
            member.size = files.size(path)
            tar.addfile(member, io.BytesIO(files.cat_file(path)))


if __name__ == "__main__":
    main(sys.argv[1])

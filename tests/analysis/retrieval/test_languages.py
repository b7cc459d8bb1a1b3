import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import ROOT
from tensormill.analysis.retrieval.translation_scores import ScoreSums, sums_found

LANGUAGES, TOPICS, RANK = ["aa", "bb", "cc"], 4, 12
FITS = {"svd": tm.svd, "tucker1": tm.tucker1, "parafac2": tm.parafac2}


def spelt(ideas, language):
    """bb has two words for each idea, and cc spells every idea as aa spells the next."""
    forms = {"aa": "w{0}", "bb": "b{0}x{1}", "cc": "w{2}"}
    return " ".join(forms[language].format(idea, at % 2, idea + 1) for at, idea in enumerate(ideas))


def ideas(count, length, seed):
    generator = np.random.default_rng(seed)
    return [number % TOPICS * 12 + generator.integers(12, size=length) for number in range(count)]


def records(documents, languages=LANGUAGES, first=0):
    return [
        {"id": f"d{first + at}", "language": language, "text": spelt(ideas, language)}
        for language in languages
        for at, ideas in enumerate(documents)
    ]


def write(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, training, documents = tmp_path_factory.mktemp("languages"), ideas(300, 5, 0), ideas(24, 5, 1)
    parallel = {name: write(folder / f"{name}.jsonl", records(training, [name])) for name in LANGUAGES}
    x = tm.ingest_text([], folder / "x.zarr", parallel=parallel, keep="none")
    models = {name: fit(x, RANK, output=folder / name) for name, fit in FITS.items()}
    file = write(folder / "documents.jsonl", records(documents))
    texts = {name: [spelt(ideas, name) for ideas in documents] for name in LANGUAGES}
    collection = tm.index(models["parafac2"], file, folder / "collection")
    return SimpleNamespace(**locals())


@pytest.mark.parametrize(
    ("kind", "projection"), [*((kind, "least-squares") for kind in FITS), ("parafac2", "published")]
)
def test_projections_follow_their_formulas(world, kind, projection):
    model = world.models[kind]
    first, end = model.row_offsets[1:3]
    present = np.array(
        [[term in text.split() for term in model.labels[0][first:end]] for text in world.texts["bb"]]
    )
    expected = present * model.parts["term_weights"][first:end] @ model.factors[0][first:end]
    if kind == "parafac2" and projection == "least-squares":
        expected = np.linalg.solve(model.parts["h"], expected.T).T
    expected /= model.weights * (1 if kind == "svd" else model.factors[2][1])
    plain = model.transform(world.texts["bb"], language="BB", whiten=False, projection=projection)
    np.testing.assert_allclose(plain, unit(expected), atol=1e-9)
    whitened = (plain - model.parts["language_means"][1]) @ model.parts["whitening"]
    np.testing.assert_allclose(
        model.transform(world.texts["bb"], language="bb", projection=projection), whitened
    )


@pytest.mark.parametrize("kind", FITS)
def test_a_model_finds_its_own_documents_and_words(world, kind):
    model = tm.open(world.folder / kind)
    (hits,) = model.search([spelt(world.training[7], "bb")], language="bb", top=1, blend=1)
    assert int(hits[0][0][1:]) % TOPICS == 7 % TOPICS
    (words,) = model.search(term="w5", language="aa", find="terms", top=3)
    assert {word for word, _ in words} == {"cc:w6", "bb:b5x0", "bb:b5x1"}
    assert not model.transform(["nothing known", ""], language="aa").any()
    assert model.transform("w5", language="aa").shape == (1, RANK)


def test_a_collection_holds_its_documents_less_their_language_means(world, where, tmp_path):
    model = world.models["parafac2"]
    collection = tm.index(model, world.file, tmp_path / "c", **where)
    vectors = np.array([model.transform(world.texts[name], language=name) for name in LANGUAGES])
    centred = vectors - vectors.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(collection.factors[1], centred.reshape(-1, RANK), atol=1e-9)
    np.testing.assert_allclose(collection.transform(world.texts["cc"][:1], language="cc"), centred[2, :1])
    scores = unit(centred.reshape(-1, RANK)) @ unit(centred[1, 3])
    (hits,) = collection.search(world.texts["bb"][3], language="bb", top=5, **where)
    rows = [collection.labels[1].tolist().index(label) for label, _ in hits]
    assert [score for _, score in hits] == pytest.approx(scores[rows])
    assert [score for _, score in hits] == pytest.approx(np.sort(scores)[::-1][:5])
    assert collection.search(like="bb:d3", only="cc", top=1, **where)[0][0][0] == "cc:d3"
    plain = tm.index(model, world.file, tmp_path / "plain", centre=False, **where)
    np.testing.assert_allclose(plain.factors[1], vectors.reshape(-1, RANK), atol=1e-9)
    assert tm.evaluate(collection, **where)["uncentred"]["p0"] == pytest.approx(tm.evaluate(plain)["p0"])


def test_many_partitions_give_the_same_whitening_and_collection(world, spread, where, tmp_path):
    x = tm.ingest_text([], tmp_path / "x.zarr", parallel=world.parallel, keep="none")
    assert len(x.data.partitions) > 2
    model, whole = FITS["svd"](x, RANK, **where), world.models["svd"]
    found, expected = (fit.transform(world.texts["bb"], language="bb") for fit in (model, whole))
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)
    collection = tm.index(world.models["parafac2"], world.file, tmp_path / "c", **where)
    assert len(collection.data.lists.by_term.segments) > 1
    np.testing.assert_allclose(collection.factors[1], world.collection.factors[1], atol=1e-9)
    for name in ("document_counts", "document_norms"):
        np.testing.assert_allclose(collection.parts[name], world.collection.parts[name])


def test_adding_in_steps_gives_the_same_collection(world, tmp_path):
    model = world.models["parafac2"]
    few = tm.index(model, write(tmp_path / "few.jsonl", records(world.documents[:9])), tmp_path / "c")
    assert not few.parts["language_offsets"].any()
    rest = write(tmp_path / "rest.jsonl", records(world.documents[9:], first=9))
    grown = tm.add(tmp_path / "c", rest, tmp_path / "c", overwrite=True)
    in_memory = model
    for language in LANGUAGES:
        in_memory = in_memory.add(world.texts[language], [f"d{at}" for at in range(24)], language=language)
    for extended in (grown, in_memory):
        order = [extended.labels[1].tolist().index(label) for label in world.collection.labels[1]]
        np.testing.assert_allclose(extended.factors[1][order], world.collection.factors[1], atol=1e-9)
        assert tm.info(extended)["languages"] == tm.info(world.collection)["languages"]


def test_a_file_for_each_language_is_as_a_language_column(world, tmp_path):
    files = {}
    for language, texts in world.texts.items():
        files[language] = tmp_path / f"{language}.csv"
        files[language].write_text("Id;Text\n" + "".join(f"d{at};{text}\n" for at, text in enumerate(texts)))
    collection = tm.index(world.models["parafac2"], [], tmp_path / "c", in_language=files)
    assert collection.labels[1].tolist() == world.collection.labels[1].tolist()
    np.testing.assert_allclose(collection.factors[1], world.collection.factors[1], atol=1e-9)
    one = tm.index(world.models["parafac2"], files["bb"], tmp_path / "one", language="bb")
    assert one.search(world.texts["aa"][5], language="aa", top=1)[0][0][0] == "bb:d5"


def test_coverage_unknown_names_and_unknown_languages(world, tmp_path):
    rows = [
        *records(world.documents),
        {"id": "named", "language": "aa", "text": "w1 zorblat zorblat"},
        {"id": "foreign", "language": "dd", "text": "w1 zorblat"},
        {"id": "empty", "language": "bb", "text": ""},
    ]
    rows = [row for row in rows if row["language"] != "cc" or row["id"] == "d0"]
    file = write(tmp_path / "d.jsonl", rows)
    with pytest.warns(tm.TensormillWarning, match="1 document.*lacks their language: dd"):
        collection = tm.index(world.models["svd"], file, tmp_path / "c")
    languages, offsets = tm.info(collection)["languages"], collection.parts["language_offsets"]
    assert languages["aa"]["known_share"] == pytest.approx(1 - 2 / (24 * 5 + 3))
    assert languages["aa"]["unknown"] == ["zorblat"]
    assert [facts["centred"] for facts in languages.values()] == [True, True, False]
    np.testing.assert_allclose(offsets[2], offsets[:2].mean(axis=0))
    assert not collection.factors[1][-2:].any()
    assert [label for label, _ in collection.search("zorblat", language="bb")[0]] == [
        "aa:named",
        "dd:foreign",
    ]
    assert collection.search("unheard", language="bb") == [[]]
    clusters = tm.cluster(collection, clusters=TOPICS)
    assert (clusters["unclustered"], clusters["assignment"]["bb:empty"]) == (2, 0)
    written = tm.transform(world.models["svd"], file, tmp_path / "v.csv")
    assert written["languages"]["aa"]["known_share"] == languages["aa"]["known_share"]


def test_a_collection_remembers_its_columns_and_guesses_no_language(world, tmp_path):
    file, named = tmp_path / "d.csv", {"text": "body", "language_column": "lang"}
    file.write_text("id,lang,body\n1,bb,b1x0\n2,,w1\n")
    with pytest.warns(tm.TensormillWarning, match="und is a blank"):
        collection = tm.index(world.models["svd"], file, tmp_path / "c", **named)
    assert collection.factors[1].any(axis=1).tolist() == [True, False]
    file.write_text("id,lang,body\n3,aa,w1\n")
    assert tm.add(collection, file, tmp_path / "d").labels[1].tolist() == ["bb:1", "und:2", "aa:3"]


def test_judgements_of_a_collection_take_bare_ids_and_leave_the_baselines_alone(world, tmp_path):
    collection = world.models["svd"].add(world.texts["aa"], [f"d{at}" for at in range(24)], language="aa")
    collection = collection.add(["zorblat"], ["named"], language="bb")
    queries = write(tmp_path / "q.jsonl", [{"id": at, "text": world.texts["aa"][at]} for at in range(4)])
    qrels = write(tmp_path / "r.jsonl", [{"qid": at, "doc": f"d{at}"} for at in range(4)])
    result = tm.evaluate(collection, queries=queries, qrels=qrels, language="aa")
    assert [scores["map"] for scores in (result, *result["baselines"].values())] == [1, 1, 1]


def test_a_name_is_found_from_a_language_that_stems_it_otherwise(tmp_path):
    sides = {"en": ["red fox", "old hen"], "es": ["zorro rojo", "gallina vieja"]}
    files = {
        name: write(tmp_path / f"{name}.jsonl", [{"id": at, "text": text} for at, text in enumerate(texts)])
        for name, texts in sides.items()
    }
    model = tm.svd(tm.ingest_text([], tmp_path / "x", parallel=files), 2)
    collection = model.add(["Morgan has a hen", "a fox"], ["named", "other"], language="en")
    assert collection.search("Morgan", language="es") == [[("en:named", 1)]]


def test_clusters_are_topics_whatever_the_language(world, where):
    result = tm.cluster(world.collection, clusters=TOPICS, **where)
    assert (
        len({(int(label[4:]) % TOPICS, cluster) for label, cluster in result["assignment"].items()}) == TOPICS
    )
    assert [cluster["languages"] for cluster in result["clusters"]] == [dict.fromkeys(LANGUAGES, 6)] * TOPICS
    assert result["assignment"] == tm.cluster(world.collection, clusters=TOPICS, threads=1)["assignment"]


def test_function_words_do_not_describe_a_cluster(tmp_path):
    texts = {"en": ["the ship", "a pear"], "fr": ["le navire", "une poire"]}
    files = {
        language: write(tmp_path / f"{language}.jsonl", [{"id": at, "text": lines[at]} for at in range(2)])
        for language, lines in texts.items()
    }
    clusters = tm.cluster(tm.svd(tm.ingest_text([], tmp_path / "x", parallel=files), 2), clusters=2)
    assert sorted(cluster["words"] for cluster in clusters["clusters"]) == [
        ["pear", "poire"],
        ["ship", "navire"],
    ]


def test_clusters_of_one_language(corpus):
    result = tm.cluster(corpus.model, clusters=3)
    assert (
        len({(at % 3, cluster) for at, cluster in enumerate(list(result["assignment"].values())[:59])}) == 3
    )
    for cluster in result["clusters"]:
        assert (
            cluster["words"][0] == "place:" + cluster["central"][0]["title"].split()[0]
            or cluster["words"][0][:7] == "person:"
        )
    with pytest.raises(tm.InputError, match=r"59 document.*cannot form 60"):
        tm.cluster(corpus.model, clusters=60)


@given(st.integers(2, 7), st.integers(1, 6), st.integers(0, 999))
def test_scores_equal_those_from_sorted_lists(count, documents, seed):
    generator = np.random.default_rng(seed)
    exists = generator.random((count, documents)) < 0.8
    exists[:2, 0] = True
    languages, ids = np.nonzero(exists)
    units = unit(generator.normal(size=(documents, 3))[ids] + generator.normal(size=(len(ids), 3)))
    table = np.full((documents, count), -1)
    table[ids, languages] = np.arange(len(ids))
    ranks, shares = [], []
    for row, order in enumerate(np.argsort(-units @ units.T)):
        shares.append((ids[order[:5]] == ids[row]).sum() / 5)
        for language in set(languages[ids == ids[row]]) - {languages[row]}:
            ranks.append(1 + ids[order[languages[order] == language]].tolist().index(ids[row]))
    expected = {"p1": np.mean(np.equal(ranks, 1)), "p0": np.mean(1 / np.array(ranks)), "mp5": np.mean(shares)}
    assert ScoreSums(
        *sums_found(units, languages, np.arange(len(ids)), table[ids])
    ).overall() == pytest.approx(expected)


def test_documents_without_vectors_find_nothing():
    versions = np.tile(np.arange(8).reshape(2, 4).T, (2, 1))
    found = ScoreSums(*sums_found(np.zeros((8, 2)), np.repeat([0, 1], 4), np.arange(8), versions))
    assert found.overall() == {"p1": 0, "p0": 0.25, "mp5": 0}


def test_the_command_line(world, cli, tmp_path):
    made = cli("index", world.folder / "tucker1", world.file, "-o", tmp_path / "c")
    assert "24 documents, centred; 100.0% of their words are known" in made.out
    assert "aa:d2" in cli("search", tmp_path / "c", world.texts["cc"][2], "--language", "cc").out
    assert "cluster 2, " in cli("cluster", tmp_path / "c", "-o", tmp_path / "clusters.csv").out
    assert "MP5 is at most 0.600" in cli("evaluate", tmp_path / "c", "-o", tmp_path / "pairs.csv").out
    pairs = list(csv.DictReader((tmp_path / "pairs.csv").open()))
    assert [pair["from"] + pair["to"] for pair in pairs] == ["aabb", "aacc", "bbaa", "bbcc", "ccaa", "ccbb"]
    for command in (["show"], ["info", "--verify"], ["export", "-o", tmp_path / "all.parquet"]):
        assert cli(command[0], tmp_path / "c", *command[1:]).code == 0


def test_refusals(world, corpus, tmp_path):
    model, out = world.models["parafac2"], tmp_path / "c"
    bare = write(tmp_path / "bare.jsonl", [{"id": "a", "text": "w1"}])
    for call, message in [
        (lambda: world.collection.search("w1"), "give the text's language: it must be one of aa, bb, cc"),
        (lambda: world.collection.search("w1", language="aa", only="dd"), "no document is in dd"),
        (lambda: world.collection.search("w1", language="aa", exponent=0), "does not apply"),
        (lambda: world.collection.transform(["w1"], language="aa", whiten=False), "parallel corpus"),
        (lambda: tm.index(model, bare, out), "no column 'language'.*--language-column or --in-language"),
        (lambda: tm.index(model, bare, out, language="dd"), "has no language dd"),
        (
            lambda: tm.index(model, world.file, out, language="aa", id="none"),
            "also has bb, cc: pass --language-column",
        ),
        (lambda: tm.index(world.folder / "svd", world.file, world.folder / "svd", overwrite=True), "itself"),
        (lambda: tm.index(world.collection, world.file, out), "`add` gives it more"),
        (lambda: world.collection.relate("w1", language="aa"), "fitted to these documents"),
        (lambda: world.collection.transform(corpus.x), "takes texts"),
        (lambda: tm.svd(world.x, RANK, init=world.collection), "cannot start a fit"),
        (lambda: tm.index(corpus.model, bare, out), "ingest text --parallel"),
        (lambda: tm.add(model, world.file, out), "`index` makes a collection"),
        (lambda: tm.add(world.collection, world.file, out), "already has 72"),
        (lambda: tm.evaluate(corpus.model), "queries and qrels"),
        (lambda: tm.evaluate(model.add(["w1"], language="aa")), "no id occurs in two languages"),
        (lambda: tm.ingest_text([], out, parallel={"en": bare, "English": bare}), "are one language"),
    ]:
        with pytest.raises(tm.InputError, match=message):
            call()
    assert not out.exists()


def test_the_bible_finds_the_qurans_translations(data, tmp_path):
    run = tm.run(
        ROOT / "jobs/cross-language.toml", train=data / "text/bible", test=data / "text/quran", out=tmp_path
    )
    results = {step["name"]: step["result"] for step in run["steps"]}
    for name in ("lsa", "tucker1", "parafac2"):
        assert results[f"{name}-scores"]["mp5"] >= 0.93
        assert results[f"{name}-scores"]["uncentred"]["mp5"] >= 0.785
    assert all(len(cluster["languages"]) == 5 for cluster in results["clusters"]["clusters"])

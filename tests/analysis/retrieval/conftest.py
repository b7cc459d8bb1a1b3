import json
from types import SimpleNamespace

import numpy as np
import pytest

import tensormill as tm
from tensormill.cli.main import invoke

TOPICS = {
    "harbour": "ship cargo dock tide crew mast port hull",
    "orchard": "pear plum fruit bark root leaf seed graft",
    "theatre": "actor script prop drama mask light crowd song",
}
RANK = 6


def stories():
    """Ada and Bo both work at the harbour, but never on one day. Cy is named there, and tagged elsewhere."""
    generator, records = np.random.default_rng(0), []
    for number in range(60):
        topic, turn = list(TOPICS)[number % 3], number // 3
        words = [*generator.choice(TOPICS[topic].split(), 9), *generator.choice(["day", "town", "year"], 2)]
        people = {
            "harbour": ["Ada Quill", "Bo Finch"],
            "orchard": ["Cy Wren"] * 2,
            "theatre": ["Di Lark"] * 2,
        }
        records.append(
            {
                "id": f"s{number}",
                "title": f"{topic} {turn}",
                "month": f"2024-{1 + number % 4:02}-01",
                "text": " ".join(words),
                "people": [people[topic][turn % 2]],
                "places": [topic],
            }
        )
    records[0]["text"] += " with Cy Wren"
    records[1]["people"].append("Eve Once")
    records[4]["text"] += " zorblat"
    records[59] |= {"text": "", "people": [], "places": []}
    return records


def write_lines(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def unit(rows):
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(norms > 1e-9, norms, np.inf)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """An index, with its weighted matrix and that matrix's SVD worked out densely."""
    folder = tmp_path_factory.mktemp("corpus")
    file = write_lines(folder / "stories.jsonl", records := stories())
    x = tm.ingest_text(file, folder / "x.zarr", entities="person=people,place=places")
    model = tm.svd(x, RANK, tol=1e-12, output=folder / "index.zarr")
    counts = x.to_scipy().toarray()
    shares = counts / counts.sum(axis=1, keepdims=True)
    weights = 1 + (shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1) / np.log(59 + 1)
    matrix = unit((np.log1p(counts) * weights[:, None]).T).T
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    terms = list(x.labels[0])

    def query(text):
        uses = np.array([text.split().count(term) for term in terms])
        return unit(np.log1p(uses) * weights)

    return SimpleNamespace(
        records=records,
        file=file,
        x=x,
        model=model,
        path=folder / "index.zarr",
        terms=terms,
        documents=list(x.labels[1]),
        counts=counts,
        matrix=matrix,
        u=left[:, :RANK],
        s=values[:RANK],
        v=right[:RANK].T,
        query=query,
        unit=unit,
        write_lines=write_lines,
    )


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        code = invoke([*map(str, arguments), "--quiet"])
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run

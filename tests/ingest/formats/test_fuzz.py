"""Damaged files give a tensor whose rows are all accounted for, or an InputError."""

import csv
import io
import random

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from tensormill.ingest.io.quoting import ends_inside_quotes, inside_quotes

ROUNDS = 20
SPLICES = [
    *(bytes([code]) for code in b'",;\t \n\r#%.-01a{[]}\\\0\xff'),
    *(
        b"\n\n",
        b"\n# ",
        b'""',
        b"\xef\xbb\xbf",
        b"\xc2\xa0",
        b"NaN",
        b"1e999",
        b"9" * 20,
        b"\n,,,\n",
        b"Total",
    ),
]


def npz():
    scipy.sparse.save_npz(stream := io.BytesIO(), scipy.sparse.csr_array(np.eye(3)), compressed=False)
    return stream.getvalue()


LOG = {"modes": "a,b,t:month", "value": "v", "same": "a,b"}
SAMPLES = {
    "log.csv": (
        "table",
        LOG,
        b'a,b,t,v\nx,"y, z",2001-05-14,1.5\ny,x,15 May 2001 4:39 PM,2\nx,x,989858340,3\n',
    ),
    "edges.txt": ("table", {"modes": "1,2,3:year"}, b"# a b t\n1 2 2001-05-14 16:39\n2 3 2001-05-15 09:00\n"),
    "log.jsonl": ("table", LOG, b'{"a": 1, "b": "y", "t": "2001-05-14", "v": 1.5, "c": [{}]}\n' * 3),
    "x.tns": ("tns", {}, b"1 1 1 1.5\n2 3 1 -2\n2 1 2 4\n"),
    "wide.csv": ("matrix", {}, b"Title\nk,2001,2002\np,1.5,\nq,2,3\n"),
    "bare.tsv": ("matrix", {}, b"1\t5\t2\n3\t4\t0\n"),
    "sparse.mtx": ("matrix", {}, b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n1 1 1.5\n3 2 4\n"),
    "dense.mtx": ("matrix", {}, b"%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n"),
    "m.npz": ("matrix", {}, npz()),
}


def damaged(content, rng):
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(content) + 1)
        splice = rng.choice([b"", rng.choice(SPLICES), rng.choice(SPLICES), content[rng.randint(0, at) : at]])
        content = content[:at] + splice + content[at + rng.choice([0, 0, 1, len(splice), 30]) :]
    return content


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(write, ingest, name):
    (reader, options, content), rng = SAMPLES[name], random.Random(name)
    for number in range(ROUNDS):
        file = write(name, damaged(content, rng))
        try:
            x = ingest(reader, file, skip_bad_rows=number % 2 == 1, **options)
        except tm.InputError as error:
            assert name in str(error)
        else:
            assert np.isfinite(x.norm)
            assert x.summary["rows_read"] == x.summary["rows_used"] + sum(x.summary["rows_skipped"].values())


@given(st.lists(st.text('""",a', max_size=8), min_size=1, max_size=12), st.integers(0, 3000))
def test_records_end_where_pythons_reader_ends_them(lines, padding):
    lines = [line.replace("a", "a" * (1 + padding)) + "\n" for line in lines]
    reader, text = csv.reader([*lines, "end\n"]), "".join(lines).encode()
    last_lines = {reader.line_num for _ in reader}
    expected = [number + 1 not in last_lines for number in range(len(lines))]
    assert inside_quotes(text, b",")[np.cumsum(list(map(len, lines))) - 1].tolist() == expected
    assert ends_inside_quotes(text, b",", False) == expected[-1]

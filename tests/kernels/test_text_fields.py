import itertools
import random

import numpy as np

from tensormill.kernels.text_fields import number_texts, split_lines


def texts_of(offsets, utf8):
    return [utf8[first:end].tobytes() for first, end in itertools.pairwise(offsets)]


def plain_rows(text, width):
    lines = text.replace(b"\r\n", b"\n").split(b"\n")
    rows = [line.split(b",") for line in lines[:-1]]
    is_plain = rows and not lines[-1] and all(line and b"\r" not in line for line in lines[:-1])
    return rows if is_plain and all(len(row) == width for row in rows) else None


def test_mangled_lines_are_cut_exactly_or_left_alone():
    rng, outcomes = random.Random(0), set()
    for _ in range(4000):
        width, lengths = rng.randint(1, 3), [0, 1, 5, 31, 32, 33, 70]
        cells = [
            bytes(rng.choices(b"ab \0\xe9", k=rng.choice(lengths))) for _ in range(rng.randint(1, 4) * width)
        ]
        ends = [b","] * (width - 1) + [rng.choice([b"\n", b"\r\n"])]
        text = bytearray(b"".join(map(bytes.__add__, cells, itertools.cycle(ends))))
        for _ in range(rng.randint(0, 2)):
            at = rng.randint(0, len(text))
            text[at : at + rng.randint(0, 1)] = rng.choice([b"", b",", b"\r", b"\n", b"x"])
        fields = rng.sample(range(width), rng.randint(1, width))
        columns, rows = split_lines(bytes(text), ",", width, fields), plain_rows(bytes(text), width)
        found = columns and [texts_of(*column) for column in columns]
        assert found == (rows and [[row[at] for row in rows] for at in fields]), text
        outcomes.add(columns is None)
    assert outcomes == {True, False}


def test_texts_are_numbered_as_they_first_appear():
    rng = random.Random(0)
    for _ in range(200):
        # Texts of one length that differ in a single byte are the likeliest to be confused.
        pool = [
            (b"a" * at + b"\0").ljust(length, b"a")[:length]
            for length in range(26)
            for at in range(length + 1)
        ]
        chunks = [rng.choices(pool, k=rng.randint(1, 150)) for _ in range(rng.randint(1, 3))]
        offsets = [np.cumsum([0, *map(len, texts)], dtype=np.int32) for texts in chunks]
        utf8 = [np.frombuffer(b"".join(texts), np.uint8) for texts in chunks]
        codes, distinct = number_texts(list(zip(offsets, utf8, strict=True)))
        labels, given = texts_of(*distinct), list(itertools.chain(*chunks))
        assert labels == list(dict.fromkeys(given))
        assert [labels[code] for code in codes] == given

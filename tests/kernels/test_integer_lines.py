import re

import numpy as np

from tensormill.kernels.integer_lines import parse_integer_lines

NUMBER = rb"(?:0|[1-9]\d{0,17})"
PLAIN = re.compile(rb"(?:%b,%b\r?\n)+" % (NUMBER, NUMBER))


def test_mangled_lines_are_read_exactly_or_left_alone():
    generator, outcomes = np.random.default_rng(0), set()
    for _ in range(5000):
        rows = generator.integers(0, 10 ** generator.integers(1, 19, (generator.integers(1, 4), 2)))
        text = bytearray(b"".join(b"%d,%d\n" % tuple(row) for row in rows))
        for at in generator.integers(0, len(text) + 1, generator.integers(3)):
            text[at : at + generator.integers(2)] = bytes(
                generator.choice(list(b"09/:,\r\n -\xff"), 1).tolist()
            )
        columns = parse_integer_lines(bytes(text), ",", 2)
        assert (columns is not None) == bool(PLAIN.fullmatch(text)), text
        if columns is not None:
            assert columns.T.ravel().tolist() == list(map(int, re.findall(rb"\d+", text)))
        outcomes.add(columns is None)
    assert outcomes == {True, False}

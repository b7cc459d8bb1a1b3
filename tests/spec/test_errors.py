import pickle

import pytest

from tensormill.spec.errors import DamagedStoreError, redact


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("https://ana:secret@host/x.csv", "https://host/x.csv"),
        ("https://secret@host/x.csv", "https://host/x.csv"),
        ("s3://KEY:se/cr+et@bucket/x", "s3://bucket/x"),
        ("ftp://ana@home:se@cret@host:21/x", "ftp://host:21/x"),
        ("read 'https://host/x?X-Sig=secret&b=2' failed", "read 'https://host/x' failed"),
        ("zip://x::https://ana:secret@host/a.zip", "zip://x::https://host/a.zip"),
        ("No such file: '/ana:secret@host/x'", "No such file: '/host/x'"),
    ],
)
def test_credentials_are_removed(text, clean):
    assert redact(text) == clean


@pytest.mark.parametrize(
    "text",
    ["tcp://host:8786", "http://host:80/a@b", "mailto:ana@example.org", "s3://b/log-?.csv", "a:day,@file"],
)
def test_other_text_is_left_alone(text):
    assert redact(text) == text


def test_an_error_survives_the_trip_from_a_worker():
    error = pickle.loads(pickle.dumps(DamagedStoreError("s3://a:b@c/d")))
    assert (type(error), str(error)) == (DamagedStoreError, "s3://c/d")

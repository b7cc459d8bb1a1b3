"""An export of aliases is read by its header, however it was edited."""

import polars as pl
import pytest

import tensormill as tm
from mail_support import mbox, message
from tensormill.ingest.readers.mail.merging import RARE_NAME
from tensormill.ingest.readers.mail.roster import Roster
from tensormill.spec.options.mail import MailOptions

A, B, C, D = (f"{name}@a.example" for name in "abcd")
HEADER = "person,address,reason,run_id\n"


@pytest.fixture
def labels(write):
    return lambda text: Roster.read(MailOptions.parse({"aliases": write("aliases.csv", text)})).labels


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{HEADER},{A},why,1\n,{B},why,1\n{C},{D},unlike {A},1\n", {A: A, B: B, C: C, D: C}),
        (f"run_id;reason;address;person\n1;why;{A};{A}\n1;why;{B};{A}\n1;why;{C};{C}\n", {A: A, B: A, C: C}),
        (
            f"{HEADER}#{A},{A},why,1\n#{A},{B},why,1\n# a note\n\n#{C},{D},why,1\n",
            {f"#{C}": f"#{C}", D: f"#{C}"},
        ),
        (f"address,department\n{A},Sales\n{B},Sales\n", {A: A, B: B}),
        (f'name,address,team\n"Lee, Ann",{A},x\n"Lee, Ann",{B},y\n"Lee, Bo",{C},y\n', {A: A, B: A, C: C}),
        (f"{A} = x=y@b.example\n{B}={C}\n", {A: A, "x=y@b.example": A, B: B, C: B}),
        (HEADER, {}),
    ],
)
def test_only_what_the_columns_say_is_merged(text, expected, labels):
    assert labels(text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{HEADER}wrong,{A},why,1\nwrong,{B},why,1\n", "line 2: no address in the column person"),
        (f"{HEADER}{A},{B},{C}\n", "line 2: give each address a row"),
        (f',{A},"{RARE_NAME}",1\n', "needs its header"),
        ("PAR1 cut short", "cannot read"),
    ],
)
def test_a_doubtful_edit_is_refused(text, words, labels):
    with pytest.raises(tm.InputError, match=words):
        labels(text)


def test_odd_addresses_survive_an_export(write, tmp_path):
    merged = {f"{mark}{A}": f"#{A}" for mark in ("#", "x=", "=", "+", "-")}
    merged |= {f"={B}": f"={B}", C: f"={B}"}
    pl.DataFrame({"person": merged.values(), "address": merged.keys()}).write_csv(own := tmp_path / "own.csv")
    x = tm.ingest_mail(write("box", mbox(*(message(one, D) for one in merged))), tmp_path / "x", aliases=own)
    for file in (tmp_path / "aliases.csv", tmp_path / "aliases.parquet"):
        tm.export(x, file, part="aliases")
        assert Roster.read(MailOptions.parse({"aliases": file})).labels == merged

"""Small files that are parsed together must give what each gives alone."""

import random

import pytest

from tensormill.ingest.assembly import scanning
from tensormill.ingest.formats import dialects, small_parts
from tensormill.ingest.io.text_files import TextFile
from tensormill.spec.errors import InputError
from tensormill.store.location import Location

TIMES = {
    "iso": ["2001-05-14T16:39:00", "2001-06-01", "2001-07-02 03:04", ""],
    "zoned": ["2001-05-31T23:39:00-07:00", "2001-06-01T00:00:00Z"],
    "epoch": ["990000000", "995000000", "1000000000"],
    "digits": ["20010514", "20010601"],
    "years": ["2001", "2002"],
    "months": ["200105", "200106", "010514"],
    "day first": ["14/05/2001", "01/06/2001"],
    "month first": ["05/14/2001", "06/01/2001", "05/05/01"],
    "dotted": ["01.06.2001", "14.05.2001"],
    "named": ["14 May 2001", "1 June 2001 4:39 PM"],
}
VALUES = {
    "whole": ["1", "2", "0", "-1"],
    "points": ["1.5", "0.25", "3"],
    "thousandths": ["1.234", "2"],
    "commas": ['"1,5"', '"0,25"', '"1,234"'],
    "gaps": ["NA", "1.5", ""],
}
LABELS = ["a", "b", " a ", "é", '"c,d"', '"e""f"', "007", "7", ""]
ODD_LINES = [
    *("", ",,", " , , ", "# note", "who,time,n", "a,b", "a,never,1", "a,2001-05-14,much", "who,utc,kg"),
    *('"a\nb",2001-05-14,1', '"a,2001-05-14,1', 'a,2001-05-14,"1', '5",2001-05-14,1', '"a\\"b",2001-05-14,1'),
    *("a,2001-05-14,1\rb,2001-05-14,1", "a;b|c\td,2001-05-14,1"),
]


def random_logs(rng):
    times, values = rng.choice(list(TIMES.values())), rng.choice(list(VALUES.values()))
    oddness = rng.choice([0, 0.1, 0.3])
    for _ in range(rng.randint(2, 6)):
        own_times = rng.choice(list(TIMES.values())) if rng.random() < oddness else times
        own_values = rng.choice(list(VALUES.values())) if rng.random() < oddness else values
        lines = [",".join(map(rng.choice, (LABELS, own_times, own_values))) for _ in range(rng.randint(1, 6))]
        if rng.random() < oddness:
            lines.insert(rng.randint(0, len(lines)), rng.choice(ODD_LINES))
        newline = rng.choice(["\n", "\r\n"])
        yield newline.join(["who,time,n", *lines]) + newline * rng.randint(0, 2)


def outcome(ingest, files, options):
    try:
        tensor = ingest("table", files, threads=1, **options)
    except InputError as error:
        return str(error)
    sources = tensor.data.origin.description["sources"]
    segments = [segment for piece in sources["pieces"] for segment in piece["segments"]]
    return tensor.to_pandas().to_numpy().tolist(), tensor.summary, sources["files"], segments


@pytest.mark.parametrize("seed", range(40))
def test_files_give_together_what_they_give_apart(seed, write, ingest, monkeypatch):
    rng = random.Random(seed)
    files = [write(f"site={at % 2}/{at}.csv", text) for at, text in enumerate(random_logs(rng))]
    options = {
        "modes": ["who", "time:day", *rng.choice([[], ["@file"], ["site"]])],
        "value": rng.choice([None, "n"]),
        "skip_bad_rows": rng.random() < 0.5,
        "since": rng.choice([None, "2001-05-20"]),
    }
    together = outcome(ingest, files, options)
    monkeypatch.setattr(small_parts, "SMALL_BYTES", 0)
    assert together == outcome(ingest, files, options)


@pytest.mark.parametrize(
    ("time", "value"),
    [("2001-05-14", "2"), ("990000000", "1.5"), ("20010514", "1.234"), ("05/14/2001", '"1,5"')],
)
def test_usual_spellings_are_converted_once(time, value, write, ingest, monkeypatch):
    sizes, convert = [], scanning._converted
    monkeypatch.setattr(scanning, "_converted", lambda *args: sizes.append(len(args[0])) or convert(*args))
    files = [write(f"{at}.csv", f"who,time,n\n{at},{time},{value}\n,{time},{value}\n") for at in range(20)]
    tensor = ingest("table", files, modes="who,time:day", value="n")
    assert sizes == [20]
    assert (tensor.shape, tensor.summary["rows_skipped"]) == ((20, 1), {"no who": 20})


def test_an_error_names_its_own_file_and_line(write, ingest):
    files = [write(f"{at:02}.csv", "who,time\na,2001-05-14\nb,2001-05-15\n") for at in range(40)]
    write("29.csv", "who,time\na,2001-05-14\nb,never\n")
    with pytest.raises(InputError, match=r"29\.csv, line 3: not a date or time: 'never'"):
        ingest("table", files, modes="who,time:day")


def test_two_lines_show_the_dialect_that_all_lines_show(write, monkeypatch):
    def found(file):
        sample = dialects.Sample(TextFile.prepare(Location.of(file), "utf-8", Location.of(file)))
        try:
            return dialects.by_header(sample, ["who", "time"])
        except InputError as error:
            return str(error)

    rng = random.Random(0)
    texts = [text.replace(",", rng.choice(",,;\t| ")) for _ in range(200) for text in random_logs(rng)]
    files = [write(f"{at}.csv", text) for at, text in enumerate(texts)]
    by_first_line, answers = dialects._by_first_line, []
    monkeypatch.setattr(
        dialects, "_by_first_line", lambda *args: answers.append(by_first_line(*args)) or answers[-1]
    )
    quick = list(map(found, files))
    assert any(answers)
    monkeypatch.setattr(dialects.Sample, "is_even", lambda *_: False)
    assert quick == list(map(found, files))

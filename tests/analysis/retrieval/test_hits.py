"""What a hit shows, and the text that only a search sees."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from tensormill.analysis.retrieval.snippets import Match, snippet

FILLER = "Nothing happens here for a while. " * 12


def hits(model, query, **options):
    return tm.search(model, query, **options).queries[0]["hits"]


@pytest.fixture(scope="module")
def reports():
    texts = [
        f"A ship is named early. {FILLER}\n{FILLER}\nThe ships unload their cargo at the dock. {FILLER}",
        f"{FILLER}\f{FILLER}\f{FILLER}The ﬁnal audit of the plan, see https://example.org/zebra/42.",
        "Ada Quill sailed. Dr. Ada Quill met Bo Finch in the U.S. last year. Bo Finch left.",
        "Ada Quill wrote.\n\nBo Finch read.",
    ]
    titles = ["Harbour", "Accounts", "Meeting", "Letters"]
    frame = {"id": list("abcd"), "title": titles, "body": texts, "author": list("WXYZ")}
    frame |= {
        "published": ["2024-01-05", "2023-06-01", "2024-07-01", ""],
        "people": ["", "", *["Ada Quill;Bo Finch"] * 2],
    }
    return tm.ingest_text(pd.DataFrame(frame), text="title,body", entities="person=people")


def test_a_hit_has_its_facts_and_the_passage_with_most_words(reports, cli, tmp_path):
    model = tm.svd(reports, 2, output=tmp_path / "i.zarr")
    hit = hits(model, "ship cargo")[0]
    assert hit.pop("snippet").startswith("The **ships** unload their **cargo** at the dock. Nothing")
    assert hit == {
        "label": "a",
        "title": "Harbour",
        "date": "2024-01-05",
        "author": "W",
        "line": 4,
        "score": hit["score"],
    }
    (hit,) = hits(model, '"final audit of the plan"')
    assert (hit["page"], hit["snippet"][:31]) == (3, "The **final audit of the plan**")
    shown = cli("search", tmp_path / "i.zarr", "audit", "--top", 1).out
    assert "2023-06-01, X, page 3" in shown
    assert "**audit**" in shown
    assert list(tm.search(model, "audit").to_pandas().loc[0, ["title", "page"]]) == ["Accounts", "3"]


def test_a_url_is_found_although_it_has_no_term(reports):
    assert "zebra" not in reports.labels["term"]
    model = tm.svd(reports, 2)
    for query in ("zebra", "zeb*", '"example.org/zebra"', "https://example.org/zebra/42"):
        assert hits(model, query)[0]["label"] == "b"
    assert [label for label, _ in model.search(term="zebra")[0]] == ["b"]
    assert model.add(["see www.okapi.org now"], ["e"]).search(["okapi", "zebra"], top=1) == [
        [(label, pytest.approx(1, abs=0.5))] for label in "eb"
    ]


def test_a_passage_says_where_it_is():
    text = "\f".join([FILLER * 2, FILLER * 2, f"{FILLER} The walrus sleeps. {FILLER}"])
    for split in ("page", "passage"):
        model = tm.svd(tm.ingest_text(pd.DataFrame({"id": ["r"], "text": [text]}), split=split), 1)
        assert hits(model, "walrus")[0]["page"] == 3


@pytest.mark.parametrize("saved", [False, True])
def test_a_selection_quotes_its_own_documents(reports, tmp_path, saved):
    part = reports.sel(document=["b", "d"])
    model = tm.svd(part.save(tmp_path / "x.zarr") if saved else part, 1)
    assert hits(model, "wrote")[0]["snippet"] == "Ada Quill **wrote**. Bo Finch read."


@pytest.mark.parametrize("saved", [False, True])
def test_no_text_outlives_a_selection_of_periods_or_terms(tmp_path, saved):
    frame = pd.DataFrame(
        {"text": ["secret merger plan", "open harbour plan"], "date": ["2024-01-05", "2024-02-05"]}
    )
    x = tm.ingest_text(frame, by="date:month")
    for at, part in enumerate(
        [x.sel(date="2024-02"), x.sel(date="2024-02").sum("date"), x.sel(term=["plan", "open"])]
    ):
        model = tm.svd(part.save(tmp_path / f"{at}.zarr") if saved else part, 1)
        texts = model.data.contents and model.data.contents.texts_at(np.arange(2))
        assert texts == (["", "open harbour plan"] if at < 2 else None)


def test_a_phrase_is_marked_with_any_accents_and_a_namesake_is_not():
    texts = [
        f"Dijo poco el faraón. {FILLER} El Faraón dijo que sí.",
        "Howard Baker flew to Japan. James Baker stayed. Then Mr Baker left Japan.",
    ]
    frame = pd.DataFrame({"text": texts, "person": ["", "James Baker"], "place": ["", "Japan"]})
    model = tm.svd(tm.ingest_text(frame, entities="person,place"), 2)
    assert hits(model, '"faraon dijo"')[0]["snippet"] == "El **Faraón dijo** que sí."
    assert (
        tm.relate(model, "person", "place", min_documents=1).closest[0]["sentence"]
        == "Then Mr **Baker** left **Japan**."
    )


def test_only_an_index_keeps_the_text(reports, tmp_path):
    tm.lda(reports, 2, output=tmp_path / "topics.zarr")
    assert not list(tmp_path.rglob("texts"))


def test_relate_shows_the_sentence_with_both(reports):
    (pair,) = tm.relate(tm.svd(reports, 2), "person", min_documents=1).closest
    sentence = "Dr. **Ada Quill** met **Bo Finch** in the U.S. last year."
    assert (pair["sentence_in"], pair["sentence"]) == ("c", sentence)
    assert {one["label"]: one["sentence"] for one in pair["documents"]["both"]} == {"c": sentence, "d": None}


def test_records_prints_a_whole_document(reports, cli, tmp_path):
    model = tm.svd(reports, 2, output=tmp_path / "i.zarr")
    for store in (reports, model):
        (document,) = tm.records(store, where="document=d", text=True).documents
        assert document["text"] == "Letters\nAda Quill wrote.\n\nBo Finch read."
        assert list(tm.records(store, where="date=2024").to_pandas().label) == ["a", "c"]
    shown = cli("records", tmp_path / "i.zarr", "--where", "document=b", "--text").out.splitlines()
    assert [line for line in shown if line.startswith("page")] == ["page 1", "page 2", "page 3"]
    with pytest.raises(tm.InputError, match="does not have the documents' text"):
        tm.records(tm.lda(reports, 2), text=True)


def test_a_snippet_begins_with_its_page():
    assert snippet("one\fthe gazelle", [Match(8, 15, 0)], [1]) == {"snippet": "the **gazelle**", "page": 2}


@given(st.text("ab \n\f.>", max_size=600), st.data())
def test_a_snippet_is_a_short_stretch_of_its_text(text, data):
    starts = data.draw(st.sets(st.sampled_from([at for at, one in enumerate(text) if one == "a"] or [None])))
    matches = [Match(at, at + 1, at % 2) for at in sorted(starts - {None})]
    quoted = snippet(text, matches, [1, 2])["snippet"]
    assert ("**a" in quoted) == bool(matches)
    assert quoted.count("**") % 2 == 0
    bare = quoted.replace("**", "").strip("… ")
    assert bare in " ".join(text.split())
    assert len(bare) <= 200


BODIES = {
    "ann": "The quokka driver crashes at boot.\n" + FILLER * 20,
    "bob": "Ann wrote:\n> The quokka driver crashes at boot. quokka quokka\n\nTry again. Cc ann@example.org",
    "cy": "A fix.\n\ndiff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-numbat();\n+wombat();",
    "di": "The driver crashes at boot. Try again, or try a fix.",
}


@pytest.fixture
def mailbox(tmp_path):
    (file := tmp_path / "box.mbox").write_text(
        "".join(
            f"From x Mon Jan  1 00:00:00 2024\nFrom: {name}@example.org\nTo: a@example.org\nSubject: note\n"
            f"Date: Mon, 1 Jan 2024 0{at}:00:00 +0000\nMessage-ID: <{name}>\n\n{body}\n\n"
            for at, (name, body) in enumerate(BODIES.items())
        )
    )
    return file


def test_quotations_and_patches_are_found_below_own_words(mailbox, tmp_path, where):
    x = tm.ingest_mail(mailbox, tmp_path / "x.zarr", tensor="messages", **where)
    model = tm.svd(x, 3, output=tmp_path / "i.zarr", **where)
    assert "wombat" not in model.labels[0]
    assert [hit["label"] for hit in hits(model, "quokka")][:2] == ["ann", "bob"]
    (hit,) = hits(model, "wombats")
    assert (hit["sender"], hit["date"], hit["title"]) == ("cy@example.org", "2024-01-01T02:00:00Z", "note")
    assert "+**wombat**();" in hit["snippet"]
    assert [hit["label"] for hit in hits(model, '"quokka driver"', where="sender=bob@*")] == ["bob"]
    assert [hit["label"] for hit in hits(model, "+boot -quokka")] == ["di"]


def test_an_index_of_mail_prints_messages_without_its_tensor(mailbox, tmp_path):
    x = tm.ingest_mail(mailbox, tmp_path / "x.zarr", tensor="messages")
    model = tm.svd(x, 2)
    (tmp_path / "x.zarr").rename(tmp_path / "gone.zarr")
    assert BODIES["bob"] in tm.records(model, where="message=bob", text=True).documents[0]["text"]


@pytest.mark.parametrize(
    "options", [{"exclude": "ann@example.org"}, {"tensor": "terms"}, {"keep_text": False}]
)
def test_no_quotation_is_kept_of_someone_who_is_left_out(mailbox, tmp_path, options):
    x = tm.ingest_mail(mailbox, tmp_path / "x.zarr", **{"tensor": "messages"} | options)
    arrays = [
        array.read() for array in x.data.origin.arrays.values() if array.path.startswith(("texts", "asides"))
    ]
    stored = b"".join(array.tobytes() for array in arrays)
    assert b"quokka" not in stored
    assert b"ann@" not in stored
    assert (b"Try again" in stored) == ("exclude" in options)

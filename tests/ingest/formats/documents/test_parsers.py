import random
import unicodedata

import pytest

from document_files import docx, epub, odt, paragraph, pdf, pptx, with_web_page, zipped
from tensormill.ingest.formats.documents.child import extract
from tensormill.ingest.formats.documents.extracted import Extracted, UnreadableError
from tensormill.ingest.formats.documents.isolation import extract_in_child
from tensormill.ingest.formats.documents.kinds import BY_EXTENSION
from tensormill.ingest.formats.documents.metadata import cleaned, completed

UNREADABLE = ("libreoffice-writer-password", "testWORD_protected_passtika", "testOCR", "loremipsum-flat")
BESIDE_THE_BODY = {
    "docx/footnotes.docx": "snoska",
    "docx/endnotes.docx": "XXX",
    "docx/test_with_comment.docx": "This is a test comment",
    "pptx/SampleShow.pptx": "I am the notes of the first slide",
    "odt/testFooter.odt": "Here is footer text",
    "rtf/testRTFVarious.rtf": "This is a footnote.",
}
TRACKED = (
    "<w:p><w:del><w:r><w:t>gone</w:t></w:r></w:del><w:ins><w:r><w:t>ne</w:t><w:t>w</w:t></w:r></w:ins></w:p>"
)
UNFILLED = (
    f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{paragraph('x')}</w:sdtContent></w:sdt>"
)
IN_BOX = f"<w:txbxContent>{paragraph('box')}</w:txbxContent>"
BOX = f"<w:p><mc:Choice>{IN_BOX}</mc:Choice><mc:Fallback>{IN_BOX}</mc:Fallback>"
PAGE = """<title>T</title><style>p {}</style><nav><a>Home</a></nav><h1>A<b>b</b></h1><script>x = 1</script>
<p>c
d<br>e &amp; <del>old</del><!-- no --></p><table><tr><td>f<td>g</table><pre>h\n i</pre><p hidden>j"""
PLANTED = [
    ("PDF", pdf("one", "", "three"), "one\f\fthree"),
    (
        "PDF",
        pdf("an effi-\ncient TF-\nIDF, well-\nknown as well-known"),
        "an efficient TF-IDF, well-known as well-known",
    ),
    ("DOCX", docx(TRACKED + BOX + "<w:t>a</w:t><w:tab/><w:t>b</w:t></w:p>"), "new\n\nbox\n\na b"),
    ("DOCX", docx(paragraph("a"), header=paragraph("c"), footnotes=paragraph("b")), "a\n\nb\n\nc"),
    ("DOCX", with_web_page(docx(paragraph("a")), "<p>b"), "a\n\nb"),
    ("RTF", rb"{\rtf1 {{\b0\*\cs7 a}{\*\unknown b}}", "a"),
    ("PPTX", pptx("one", "", "three"), "one\f\fthree"),
    (
        "ODT",
        odt(
            "<tracked-changes><p>gone</p></tracked-changes><h>A</h><p>b<s/>c<span>d</span>"
            "<note><note-citation>1</note-citation><note-body><p>f</p></note-body></note> e</p>"
        ),
        "A\n\nb cd e\n\nf",
    ),
    (
        "RTF",
        rb"{\rtf1\ansi\ansicpg1251 {\header a}{\deleted gone}\'e4"
        + b"\xe0"
        + rb"{\pict\bin2 }{} \\shp\par b\cell c}",
        "да \\shp\n\nb c\n\na",
    ),
    (
        "RTF",
        rb"{\rtf1 a{\*\footnote b}a{\shp{\*\shpinst{\sp{\sn x}}{\shptxt c}}{\shprslt c}}}",
        "aa\n\nb\n\nc",
    ),
    ("EPUB", epub("<html><head><title/></head><body>one</body></html>", "<p>two</p>"), "one\n\ntwo"),
    ("EPUB", epub('a<br/>b<audio src="x"/> c<nav/> d<span hidden=""/> e<script/> f'), "a\nb c d e f"),
    ("HTML", b'<p>a<script>$("<script/>").x; $("<b/>").y</script>', "a"),
    ("HTML", PAGE.encode(), "Ab\n\nc d\ne &\n\nf g\n\nh\ni"),
    ("HTML", b"<p>one\x0ctwo", "one two"),
    ("HTML", '<meta charset="koi8-r">да'.encode("koi8-r"), "да"),
    (
        "HTML",
        '<meta http-equiv=content-type content="text/html; charset=Shift_JIS">日本'.encode("sjis"),
        "日本",
    ),
    ("HTML", '<meta charset="koi8-r">да'.encode("utf-8-sig"), "да"),
    ("HTML", '<meta charset="utf-16">да'.encode(), "да"),
    ("HTML", "<p>да".encode("utf-16"), "да"),
    ("HTML", "<p>café".encode("cp1252"), "café"),
    (
        "Markdown",
        b"---\ntitle: T\n---\n# A\n\n*b* [c](http://d) <script>e</script>\n\n    <f>",
        "A\n\nb c\n\n<f>",
    ),
    ("Markdown", "да".encode("utf-16"), "да"),
    (
        "Markdown",
        b"A <script> or `</script>`\n\n<title>\n\nList<String>,<br>a <b>b</b><img src=c>",
        "A <script> or </script>\n\n<title>\n\nList<String>,\na b",
    ),
    ("RTF", rb"{\rtf1 a \b\deleted x{\footnote x}\deleted0 b \mvfrom x\}\plain c {\deleted x}d}", "a b c d"),
    ("HTML", b'a<p style="color:red; DISPLAY: none">x</p><video>Your browser cannot play it</video>', "a"),
    (
        "MHTML",
        b"Content-Type: multipart/related; boundary=b\n\n--b\nContent-Type: text/html; charset=koi8-r\n"
        b"Content-Transfer-Encoding: quoted-printable\n\n<p class=3Dx>=C4=\n=C1\n--b\n"
        b"Content-Type: text/css\n\np {}\n--b--\n",
        "да",
    ),
    ("DOCX", docx(UNFILLED + paragraph("a")), "a"),
]


@pytest.mark.parametrize(("kind", "content", "text"), PLANTED, ids=[kind for kind, *_ in PLANTED])
def test_text_is_what_was_planted(kind, content, text):
    assert extract(kind, content, "utf-8").text == text


@pytest.mark.parametrize("kind", ["HTML", "Markdown"])
def test_a_byte_order_mark_comes_before_the_named_encoding(kind):
    assert [extract(kind, "да".encode(codec), "cp1251").text for codec in ("utf-8-sig", "cp1251")] == [
        "да"
    ] * 2


def test_real_files_have_their_known_phrases_and_no_script_or_deleted_text(data):
    lines = (data / "documents/README.md").read_text("utf-8").splitlines()
    rows = [[cell.strip(" `") for cell in line.split("|")[1:5]] for line in lines if line.startswith("| `")]
    readable = [row for row in rows if (data / row[0]).stem not in UNREADABLE]
    assert len(readable) == 46
    for name, _, phrase, not_text in readable:
        file = data / "documents" / name
        text = extract_in_child(BY_EXTENSION[file.suffix[1:]], file.read_bytes(), "utf-8").text
        text = " ".join(unicodedata.normalize("NFKC", text).split())
        assert phrase in text and BESIDE_THE_BODY.get(name, "") in text, name
        assert not not_text or not_text not in text, name


@pytest.mark.parametrize(
    ("kind", "content", "reason"),
    [
        ("PDF", pdf("", ""), "no text layer"),
        ("PDF", b"<html>Not found</html>", "broken, or not PDF"),
        ("DOCX", docx(paragraph("a"))[:-40], "broken, or not DOCX"),
        ("DOCX", b"\xd0\xcf\x11\xe0", "old binary format"),
        ("DOCX", docx(paragraph("&a;"), '<!DOCTYPE d [<!ENTITY a "b">]>'), "XML entities"),
        ("DOCX", docx("<w:p>" * 300 + "</w:p>" * 300), "broken"),
        ("DOCX", docx(paragraph("a" * 6000), footer=paragraph("b" * 6000)), "unpacks to more than"),
        ("ODT", odt("", **{"META-INF/manifest.xml": "<encryption-data/>"}), "encrypted"),
        ("EPUB", zipped({}), "broken"),
        (
            "EPUB",
            epub("x", **{"META-INF/encryption.xml": '<a><CipherReference URI="book/a%200.xhtml"/></a>'}),
            "encrypted",
        ),
        ("RTF", rb"{\rtf1 {a} b", "broken"),
        ("RTF", b"plain", "broken, or not RTF"),
        ("HTML", b"\x89PNG\0\0", "binary"),
        ("HTML", b"a" * 10_001, "more than 10,000 characters"),
        ("Markdown", b"caf\xe9", "not utf-8 text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_text_has_a_reason(kind, content, reason, monkeypatch):
    monkeypatch.setattr("tensormill.ingest.formats.documents.package.MAX_UNPACKED_BYTES", 10_000)
    monkeypatch.setattr("tensormill.ingest.formats.documents.child.MAX_TEXT_CHARACTERS", 10_000)
    with pytest.raises(UnreadableError, match=reason):
        extract(kind, content, "utf-8")


def test_no_other_file_is_read(tmp_path):
    (other := tmp_path / "other.dtd").write_text('<!ENTITY a "outside">')
    content = docx(paragraph("in&a;"), f'<!DOCTYPE d SYSTEM "{other.as_uri()}">')
    assert extract("DOCX", content, "utf-8").text == "in"


def test_damaged_files_give_text_or_a_reason():
    generator, outcomes = random.Random(0), set()
    for kind, content, _ in PLANTED * 25:
        damaged = bytearray(content)
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(damaged) + 1)
            damaged[at : at + generator.randrange(3)] = generator.randbytes(generator.randrange(3))
        try:
            outcomes.add(type(extract_in_child(kind, bytes(damaged), "utf-8").text.encode()))
        except UnreadableError as error:
            outcomes.add(type(error))
            assert "crashed" not in str(error)
    assert outcomes == {bytes, UnreadableError}


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("PDF", pdf("a", Title="Caf\xe9", Author="Ann", CreationDate="D:20240305233000-05'00'")),
        ("RTF", rb"{\rtf1{\info{\title Caf\'e9}{\author Ann}{\creatim\yr2024\mo3\dy5\hr1}}a}"),
        (
            "HTML",
            b"<title> Caf&eacute;\n</title><meta name=Author content=Ann>"
            b"<meta name=date content='5 March 2024'>",
        ),
        ("Markdown", '---\r\ntitle: "Café"\rauthor: Ann\ndate: 2024-03-05\r\n---\r\na'.encode()),
        (
            "ODT",
            odt(
                "",
                **{
                    "meta.xml": "<m><title>Café</title><creator>Ann</creator><creation-date>2024-03-05T10:00"
                    "</creation-date></m>"
                },
            ),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_metadata(kind, content):
    assert extract(kind, content, "utf-8")[1:] == ("Café", "Ann", "2024-03-05")


@pytest.mark.parametrize(
    "title",
    ["Microsoft Word - x.doc", "Untitled", "untitled-2", "PowerPoint Presentation", "Slide 1", "a.dvi", "--"],
)
def test_junk_gives_way_to_the_name(title):
    described = completed(cleaned(Extracted("", title, "Unknown", "1601-01-01T00:00")), "2024-03-05_minutes")
    assert described[1:] == ("2024-03-05 minutes", "", "2024-03-05")


@pytest.mark.parametrize("title", ["Untitled poems", "Document retrieval", "1984", "Node.js", "日本"])
def test_a_real_title_and_date_come_before_the_name(title):
    assert completed(cleaned(Extracted("", title, "", "1999")), "2024-03-05")[1:] == (title, "", "1999-01-01")


@pytest.mark.parametrize(
    ("stem", "date"),
    [
        *((stem, "2024-03-05") for stem in ("a_20240305", "2024.3.5 a", "5th March 2024", "a-Mar-05-2024")),
        *((stem, "") for stem in ("03-05-2024", "2024-13-05", "1202403051", "report 2024", "March 2024")),
    ],
)
def test_dates_in_names(stem, date):
    assert completed(Extracted(""), stem).date == date

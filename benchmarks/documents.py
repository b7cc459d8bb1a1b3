"""Seconds to ingest a folder of PDFs and Word files, against a plain loop over the same libraries.

The loop only extracts the text, with pypdfium2 and with lxml, and keeps nothing. tensormill also starts up,
counts and stems the terms, and writes a store with the text. The files are generated from one corpus:
PDFs set by Matplotlib with an embedded font, and Word files with a run for every few words.
"""

import json
import random
import shutil
import statistics
import textwrap
import zipfile

import matplotlib as mpl
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from corpora import topical_corpus
from inputs import THREADS, arguments, machine, print_header, print_row
from processes import TENSORMILL, python, run
from tensormill.ingest.formats.documents.child import extract
from tensormill.ingest.formats.documents.extracted import UnreadableError
from tensormill.ingest.formats.documents.kinds import BY_EXTENSION

LOOP = """
import pathlib, sys, zipfile
import pypdfium2
from lxml import etree
files = sorted(pathlib.Path(sys.argv[1]).iterdir())
for file in files:
    if file.suffix == ".pdf":
        text = "\\f".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(file))
    else:
        root = etree.fromstring(zipfile.ZipFile(file).read("word/document.xml"))
        text = "\\n".join("".join(t.text or "" for t in p.iter("{*}t")) for p in root.iter("{*}p"))
print(len(files))
"""
LINES_PER_PAGE = 50
PAGES = (2, 4, 8, 12, 20, 30, 60, 120)
RUN = '<w:r><w:rPr><w:rFonts w:ascii="Calibri"/></w:rPr><w:t xml:space="preserve">{} </w:t></w:r>'
ROOT_LINKS = (
    '<Relationships><Relationship Type="urn:/officeDocument" Target="word/document.xml"/></Relationships>'
)


def write_pdf(file, lines):
    with mpl.rc_context({"pdf.fonttype": 42, "text.parse_math": False}), PdfPages(file) as pages:
        for first in range(0, len(lines), LINES_PER_PAGE):
            figure = Figure((8.5, 11))
            figure.text(0.1, 0.1, "\n".join(lines[first : first + LINES_PER_PAGE]), size=9)
            pages.savefig(figure)


def write_docx(file, lines):
    runs = ["".join(map(RUN.format, textwrap.wrap(line, 40))) for line in lines]
    body = "".join(f"<w:p>{''.join(runs[first : first + 6])}</w:p>" for first in range(0, len(runs), 6))
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", ROOT_LINKS)
        archive.writestr(
            "word/document.xml", f'<w:document xmlns:w="urn:w"><w:body>{body}</w:body></w:document>'
        )


def generated(work):
    """Write a PDF and a Word file of each length."""
    folder = work / "document-originals"
    if not folder.exists():
        with open(topical_corpus(work, 5000, 30_000)) as corpus:
            lines = [line for row in corpus for line in textwrap.wrap(json.loads(row)["text"], 90)]
        folder.mkdir(parents=True)
        for pages in PAGES:
            chosen, lines = lines[: pages * LINES_PER_PAGE], lines[pages * LINES_PER_PAGE :]
            write_pdf(folder / f"{pages}.pdf", chosen)
            write_docx(folder / f"{pages}.docx", chosen)
    return folder


def copies(originals, folder, count):
    """Fill a folder with copies of the PDFs and Word files, in a shuffled order."""
    files = sorted(
        file for file in originals.rglob("*") if file.suffix in (".pdf", ".docx") and has_text(file)
    )
    chosen = [files[number % len(files)] for number in range(count)]
    random.Random(0).shuffle(chosen)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, file in enumerate(chosen):
        shutil.copyfile(file, folder / f"{number:05}{file.suffix}")
    return folder


def has_text(file):
    try:
        return bool(extract(BY_EXTENSION[file.suffix[1:]], file.read_bytes(), "utf-8"))
    except UnreadableError:
        return False


def main():
    parser = arguments(__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of files")
    args = parser.parse_args()
    cases = [("generated, 2 to 120 pages", generated(args.work), 800)]
    if args.data:
        cases.append(("short real files, repeated", args.data / "documents", 8000))
    print(machine(), "\n")
    print_header("folder", "files", "MB", "tensormill, s", "plain loop, s", "speed-up")
    for name, originals, count in cases:
        folder = copies(originals, args.work / "documents", int(count * args.scale))
        store, rounds = args.work / "documents.zarr", []
        for _ in range(args.rounds):
            shutil.rmtree(store, ignore_errors=True)
            ours = run([*TENSORMILL, "ingest", "text", folder, "--threads", THREADS, "-o", store])
            theirs = python(LOOP, folder)
            assert f" x {int(theirs[1]):,} " in ours[1], "the two disagree on the number of documents"
            rounds.append([ours[0], theirs[0]])
        seconds, loop_seconds = map(statistics.median, zip(*rounds, strict=True))
        sizes = [file.stat().st_size for file in folder.iterdir()]
        cells = f"{seconds:.1f}", f"{loop_seconds:.1f}", f"{loop_seconds / seconds:.2f}"
        print_row(name, len(sizes), round(sum(sizes) / 1e6), *cells)


if __name__ == "__main__":
    main()

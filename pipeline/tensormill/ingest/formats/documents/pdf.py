"""The text layer of a PDF, page by page."""

import itertools
import re
from contextlib import closing

import pypdfium2 as pdfium

from tensormill.ingest.formats.documents.extracted import ENCRYPTED, PAGE_BREAK, Extracted, UnreadableError

_LINE_END_HYPHEN = "\ufffe"
"""What PDFium gives in place of a hyphen and the line break after it."""
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_WORD = re.compile(r"\w{0,40}")


def read_pdf(data: bytes, encoding: str) -> Extracted:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UnreadableError(ENCRYPTED) from None
        raise
    with closing(document):
        text = PAGE_BREAK.join(_page_text(document, number) for number in range(len(document)))
        if not text.strip():
            raise UnreadableError("no text layer, so it needs OCR")
        title, author, created = (_stated(document, key) for key in ("Title", "Author", "CreationDate"))
        return Extracted(_without_line_end_hyphens(text), title, author, created.removeprefix("D:"))


def _stated(document: pdfium.PdfDocument, key: str) -> str:
    try:
        return str(document.get_metadata_value(key))
    except UnicodeError:
        return ""


def _page_text(document: pdfium.PdfDocument, number: int) -> str:
    with closing(document[number]) as page:
        text = page.get_textpage().get_text_range()
    return _CONTROLS.sub(" ", text.replace("\r\n", "\n")).strip()


def _without_line_end_hyphens(text: str) -> str:
    """Join the halves of words. The hyphen stays in TF-IDF, and where the text also has it within a line."""
    first, *rest = text.split(_LINE_END_HYPHEN)
    compounds = {_halves(*pair) for pair in itertools.pairwise(text.split("-"))} if rest else set()
    pieces = [first]
    for after in rest:
        is_compound = after[:1].isdigit() or after[:1].isupper() or _halves(pieces[-1], after) in compounds
        pieces += ["-" if is_compound else "", after]
    return "".join(pieces)


def _halves(before: str, after: str) -> tuple[str, str]:
    """Return the word that ends one text, backwards, and the word that begins the next."""
    last, first = (_WORD.match(text)[0].lower() for text in (before[:-41:-1], after))  # type: ignore[index]
    return last, first

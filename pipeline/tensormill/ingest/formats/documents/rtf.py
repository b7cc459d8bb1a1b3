"""Rich Text Format.

striprtf drops notes, headers and text boxes, and keeps deleted text. So the source is first
rewritten with control words that it treats as we wish.
"""

import re

from striprtf.striprtf import rtf_to_text

from tensormill.ingest.formats.documents.extracted import BREAK, Extracted, laid_out

_ASIDES = "footnote|annotation|shptxt|header[lrf]?|footer[lrf]?"
_ASIDE_OR_BRACE = re.compile(rf"\\[\\{{}}]|\}}|\{{(?P<aside>\s*(?:\\\*\s*)?\\(?:{_ASIDES})\b)?")
_DELETION = re.compile(r"\\(?:deleted|mvfrom)1?(?![a-z\d])")
_DELETION_OR_BRACE = re.compile(
    rf"\\[\\{{}}]|[{{}}]|(?P<on>{_DELETION.pattern})|(?P<off>\\(?:deleted0|mvfrom0|plain)(?![a-z\d]))"
)
_RENAMED = {"nestrow": r"\par ", "cell": r"\tab ", "nestcell": r"\tab "}
_REWRITTEN = re.compile(
    rf"\\\\|(?:\\\*\s*)?\\(?P<word>{'|'.join(_RENAMED)})(?![a-z\d]) ?"
    r"|(?P<byte>[\x80-\xff])|(?P<idle>\bHYPERLINK(?=\s+[\"\\])|(?<=\w)\\\*|(?<=\s)[\da-f\r\n]{256,})"
)
"""Idle are a link's address, a star that begins no group, and a picture's digits, which are slow to read."""
_BINARY = re.compile(r"\\bin(\d+) ?")
_CODE_PAGE = re.compile(r"\\ansicpg\d+")
_UNKNOWN_CHARSET = re.compile(r"\\fcharset(?:7[89]|8[0-35-9])(?!\d)")
"""Those of the classic Mac that striprtf has no codec for."""
_CREATED = re.compile(r"\\creatim\s*\\yr(\d+)\s*\\mo(\d+)\s*\\dy(\d+)")


def read_rtf(data: bytes, encoding: str) -> Extracted:
    if not data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{\\rt"):
        raise ValueError("the file does not begin as RTF does")
    source = _without_deletions(_without_binary(data[data.index(b"{") :].decode("latin-1")))
    source = _REWRITTEN.sub(_rewritten, _UNKNOWN_CHARSET.sub("", source))
    created = _CREATED.search(source)
    date = "-".join(created.groups()) if created else ""
    return Extracted(
        _text(_with_asides_last(source)), _stated(source, "title"), _stated(source, "author"), date
    )


def _without_binary(source: str) -> str:
    pieces, start = [], 0
    while match := _BINARY.search(source, start):
        pieces.append(source[start : match.start()])
        start = match.end() + int(match[1])
    return " ".join([*pieces, source[start:]])


def _without_deletions(source: str) -> str:
    """Cut out each tracked deletion, which lasts until it is switched off or its group ends."""
    if not _DELETION.search(source):
        return source
    pieces, start = [], 0
    depth: int | None = None  # Within a deletion, how many groups it has opened.
    for match in _DELETION_OR_BRACE.finditer(source):
        if depth is None:
            if match["on"]:
                pieces.append(source[start : match.start()])
                start, depth = match.start(), 0
        elif not depth and (match["off"] or match[0] == "}"):
            start, depth = match.start(), None
        else:
            depth += {"{": 1, "}": -1}.get(match[0], 0)
    return "".join([*pieces, source[start:]])


def _with_asides_last(source: str) -> str:
    """Move notes, headers and text boxes to the end as plain groups, where they cut no sentence in two."""
    flows: list[list[str]] = [[]]  # The body's pieces, and those of each aside that is open.
    asides: list[str] = []
    open_groups: list[bool] = []  # Whether each is an aside.
    start = 0
    for match in _ASIDE_OR_BRACE.finditer(source):
        flows[-1].append(source[start : match.start()])
        start = match.end()
        if match["aside"]:
            open_groups.append(True)
            flows.append([r"{\par "])
        elif match[0] == "{":
            open_groups.append(False)
            flows[-1].append("{")
        elif match[0] == "}" and len(open_groups) == 1:
            return "".join([*flows[0], *asides, "}"])
        elif match[0] == "}" and open_groups.pop():
            asides += [*flows.pop(), "}"]
        else:
            flows[-1].append(match[0])
    if source[start:].strip():
        raise ValueError("the file is cut short")
    return "".join([*flows[0], "}" * (len(open_groups) - len(flows)), *asides, "}"])  # Some writers miscount.


def _rewritten(match: re.Match[str]) -> str:
    if match["word"]:
        return _RENAMED[match["word"]]
    if match["byte"]:
        return rf"\'{ord(match['byte']):02x}"
    return "" if match["idle"] else match[0]


def _text(source: str) -> str:
    text = rtf_to_text(source, errors="replace")
    # A character beyond the basic plane comes as two halves.
    whole = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return laid_out([whole.replace("\n", BREAK)])


def _stated(source: str, field: str) -> str:
    if not (match := re.search(rf"\{{\\{field}\b ?([^{{}}]*)\}}", source)):
        return ""
    code_page = _CODE_PAGE.search(source)
    return _text(f"{{{code_page[0] if code_page else ''} {match[1]}}}")

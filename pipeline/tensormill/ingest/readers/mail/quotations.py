"""The passages in a message that are not its author's own words.

The patterns run on whole columns, in an engine that never backtracks and has no lookaround.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

_LINE = r"[^\n]*\n"
_REST = r"(?s:.*)"
_GIT = r"={9}|index |(?:new|old|deleted) (?:file )?mode |similarity |rename |Binary files "
_OF_A_DIFF = rf"(?:[-+ \t@\\]|diff |Index: |{_GIT})"
_QUOTED = rf"(?:[ \t]*(?:[A-Z][A-Za-z]{{1,3}}> |>){_LINE}| {{4}}[A-Za-z]+>(?: {_LINE}|\n))"
"""A quoted line. Emacs puts the writer's initials or first name before the mark."""

_COLON = r"[ \xa0]?[:\uff1a]"
_END = rf"{_COLON}[ \t]*\n"
_UNQUOTED = r"(?:[^>\n][^\n]*)?"
_CLOCK = r"[0-9][:.][0-5][0-9]"
_ADDRESS = r"[^ \n](?:@| at )[^ \n]+\.[A-Za-z]"
_WROTE = (
    "wrote|writes|a écrit|escribió|escreveu|escriure|ha scritto|geschreven|a scris|yazdı|пишет|έγραψε"  # noqa: RUF001
    "|写道|寫道|書きました|작성"
)
_WROTE_AND_MORE = "schrieb|schreef|skrev|napisa|pisze|napsal|kirjoitti|írta|написа|писал"
"""A name or an ending follows these."""
_VERB = rf"(?:{_WROTE}|(?:{_WROTE_AND_MORE})[^\n]*)"
_ON = r"[ \t]*(?:On|Am|Le|El|Em|Il|Op|Den|På|W dniu|Dne|At) "
_OPENING = rf"(?:{_ON}[^\n]*(?:{_CLOCK}|[0-9]{{4}})|On [^\n]*day,|[^>\n][^\n]*{_CLOCK}[^\n]*<)[^\n]*"
_ATTRIBUTION = "|".join(
    [
        # Wrapped. Its end has no clock, which tells it from a whole one below a line of prose.
        rf"{_OPENING}\n[^:\n]*(?:{_VERB}|>){_END}",
        rf"{_UNQUOTED}{_VERB}{_END}",
        # In any language, by its time and address.
        rf"(?:[^>\n][^\n]*)?(?:{_CLOCK}[^\n]*{_ADDRESS}|{_ADDRESS}[^\n]*{_CLOCK})[^\n]*{_END}",
    ]
)
"""The "Ann wrote:" above a quotation."""
_DATED_ATTRIBUTION = rf"[^>\n][^\n]*{_CLOCK}[^\n]*\n?[^\n]*<\n?[^\n<>]+>[^\n]*?\n?{_VERB}{_END}"

_FROM = (
    "From|Von|De|Da|Van|Fra|Från|Frá|Od|Lähettäjä|Feladó|Kimden|De la|От|От кого|Від|Από"
    "|发件人|寄件者|差出人|보낸 ?사람"
)
_SUBJECT = (
    "Subject|Betreff|Objet|Sujet|Asunto|Assunto|Assumpte|Oggetto|Onderwerp|Emne|Ämne|Efni|Aihe|Temat|Předmět"
    "|Predmet|Tárgy|Konu|Subiect|Тема|Θέμα|主题|主旨|件名|제목"
)
_FROM_LINE = rf"[ \t*]*(?:{_FROM}){_COLON}{_LINE}"
_FORWARDED = (
    "Begin forwarded message|Anfang der weitergeleiteten (?:Nachricht|E-Mail)|Début du message [^\n:]+"
    "|Inicio del mensaje reenviado|Inizio messaggio inoltrato|Begin doorgestuurd bericht"
)
_SUBJECT_LABEL = rf"[ \t*]*(?:{_SUBJECT}){_COLON}"
_ABOVE_A_WHOLE_MESSAGE = "|".join(
    [
        rf"[ \t]*(?i:-{{2,}} ?(?:original message|forwarded (?:by|message))|(?:{_FORWARDED}){_COLON})",
        rf"(?:_{{9,}}\n+)?{_FROM_LINE}(?:[^\n]+\n){{1,9}}{_SUBJECT_LABEL}",
        # A rule with words in any language. Git's scissors, --- >8 ---, are above the author's own patch.
        rf"[ \t]*---+ ?[^-\s<>0-9][^\n<>]*---[ \t]*\n+(?:{_FROM_LINE}|{_SUBJECT_LABEL})",
    ]
)
_SENT_FROM = (
    r"Sent from my |Get Outlook for |Von meinem [^\n]* gesendet|Envoyé de mon |Enviado desde mi "
    r"|Enviado do meu |Inviato da i|Verstuurd vanaf mijn |Sendt fra min |Skickat från min "
)
_SCRUBBED = (
    r"An? (?:embedded (?:and charset-unspecified text|message)|HTML attachment|non-text attachment) was "
    rf"scrubbed\.\.\.{_LINE}(?:(?:Name|Type|Size|Desc|From|Subject|Date|U[Rr][Ll]) ?:{_LINE}|[ \t<]\S*\n)*"
)
"""Pipermail's notice in the place of an attachment."""

_MAIL = "e-?mail|electronic|message|communication|transmission|transmittal"
_OF_THIS_MAIL = (
    r"[ \t*]*(?:(?:[a-z]+ ){0,2}(?:notice|note|disclaimer|warning|caution|important|confidential)[ *:-]+)?"
    r"(?:(?:the|this) (?:information|contents?) [a-z ]*)?"
    rf"(?:this|the preceding) (?:internet )?(?:{_MAIL})"
    r"|[ \t*]*the information (?:transmitted|contained herein)"
)
_SECRECY = "confidential|privileged"
_ADDRESSEE = (
    r"intended\s+(?:recipient|addressee|(?:only|solely|exclusively)\s+for|for\s+the\s+(?:sole\s+)?use)"
    r"|named\s+(?:recipient|addressee)"
)
_DEMAND = r"prohibited|unauthori[sz]ed|unlawful|in\s+error|by\s+mistake|(?:notify|contact)\s+the\s+sender"
_GAP = r"[^\n]*(?:\n[ \t]*[^\s>][^\n]*){0,6}(?:\n[ \t]*)?"
"""Some text within a paragraph."""
_DISCLAIMER = (
    rf"(?i:(?:{_OF_THIS_MAIL}){_GAP}"
    rf"(?:(?:{_SECRECY}){_GAP}(?:{_ADDRESSEE})|(?:{_ADDRESSEE}){_GAP}(?:{_SECRECY}))"
    rf"{_GAP}(?:{_DEMAND}))(?:(?:[^\n]*[^.\s])?[ \t]*\n[ \t]*[^\s>]){{0,8}}{_LINE}"
)
"""It speaks of this mail, of secrecy and of an addressee, and ends with the sentence of its last demand."""
_PICTURE = r"\[(?:IMAGE|cid:[^\]\s]+|image: [^\]\n]*)\]"
"""What a program writes in plain text where the HTML has a picture."""

_PASSAGES = {
    "patches": [
        rf"(?:(?:diff -|Index: ){_LINE}(?:{_GIT}|--- )|--- {_LINE}\+\+\+ |@@ -\d)"
        rf"{_LINE}(?:\n*(?:{_OF_A_DIFF}{_LINE}))*",
        rf"(?: \S[^\n]*\| +(?:\d+ ?[-+]*|Bin [^\n]*)\n)+ \d+ files? changed{_LINE}"
        rf"(?: (?:create|delete|rename) {_LINE})*",
    ],
    "quotations": [
        # Unmarked. An answer may lie below or among its lines, unless there is one above and no mark below.
        rf"(?P<kept>[^>\n][^\n]*[^,\s][ \t]*\n\s*\n){_DATED_ATTRIBUTION}\s*\n ?[^\s>|]{_LINE}"
        rf"(?:[ \t]*(?:[^\s>][^\n]*)?\n)*\z",
        rf"(?:(?:{_QUOTED})+|(?:{_ATTRIBUTION})\s*?(?:(?:{_QUOTED})+|(?:\|{_LINE})+))",
        rf"(?:{_ABOVE_A_WHOLE_MESSAGE}){_REST}",
        # Lotus Notes
        rf"(?:[^\n]+\n)?[^\n]*\d\d/\d\d/\d{{2,4}} \d\d:\d\d{_LINE}"
        rf"(?:[ \t]*(?:Please respond {_LINE}|\n))*[ \t]*To:{_REST}",
    ],
    "signatures": [
        rf"(?:-- \n(?:[^>\n]{_LINE}|\n){{0,24}}|--\n(?:[^>\n]{_LINE}|\n){{0,8}}\z)",
        rf"(?:[A-Z][a-z]+(?:-[a-z]+)*-by: |{_SENT_FROM}|[ \t]*\[\[alternative HTML){_LINE}",
        rf"_{{20,}}\n[^\n]* mailing list(?: -- [^\n]*)?\n(?:[^>\n]{_LINE})*",
        rf"(?:-+ next part -+\n(?:[^>\n]{_LINE})*|{_SCRUBBED})",
        _DISCLAIMER,
    ],
}
"""Each pattern takes whole lines, but for its group `kept`. Patches go first: their lines can be anything."""
_RE = "re|aw|sv|res|rif|antw|antwort|odp|ynt|vá|atb|ответ|отв|απ|σχετ|回复|回覆|答复|答覆|返信|답장|회신"
_FWD = "fwd?|wg|vb|vl|tr|rv|enc|doorst|转发|轉寄"
_RE_OR_FWD = "vs"
"""A reply in Finnish, but a forward in Danish and Norwegian."""
_COUNT_AND_COLON = rf"(?:\[\d+\]|\(\d+\)|\^\d+)?{_COLON}"
_TAG = r"\[[^\]]*\]"
_TAGS = rf"^(?:\s*(?:(?i:{_RE}|{_FWD}|{_RE_OR_FWD}){_COUNT_AND_COLON}|{_TAG}))+"


def bare_subjects(subjects: pl.Series) -> pl.Series:
    """Return the subjects without the Re:, Fwd: and [tags] that begin them."""
    return subjects.str.replace(_TAGS, "")


def is_reply(subjects: pl.Series) -> pl.Series:
    """Return whether each subject begins, after any [tags], with Re: in some language."""
    return subjects.str.contains(rf"^(?:\s*{_TAG})*\s*(?i:{_RE}){_COUNT_AND_COLON}").fill_null(False)


def thread_numbers(subjects: np.ndarray) -> np.ndarray:
    """Return a number for each subject, whatever its Re: and [tags]. A message without one stands alone."""
    bare = bare_subjects(pl.Series(subjects, dtype=pl.String)).str.to_lowercase().str.replace_all(r"\s", "")
    return np.where((bare == "").to_numpy(), -np.arange(len(bare)), bare.rank("dense").to_numpy())


class Wording(NamedTuple):
    own: pl.Series
    """Each subject with its author's own words."""
    whole: pl.Series
    """Each subject with the whole text."""
    passages: pl.Series
    """What was left out of each, if that was asked for."""
    sizes: dict[str, np.ndarray]
    """The bytes of `all` of each text, and of each kind of passage that was left out of it."""


def own_words(
    subjects: pl.Series, texts: pl.Series, keep: Collection[str], *, with_passages: bool = False
) -> Wording:
    sizes, heading = dict[str, np.ndarray](), bare_subjects(subjects) + "\n"
    whole = texts = texts.str.replace_all(r"(?m)^>From ", "From ")  # An mbox's escape, which is no quotation.
    passages = pl.repeat("", len(texts), eager=True)
    sizes["all"] = before = _size(texts)
    for name, patterns in _PASSAGES.items():
        if name not in keep:
            for pattern in patterns:
                if with_passages:
                    passages += texts.str.extract_all(f"(?m)^{pattern}").list.join("")
                texts = texts.str.replace_all(f"(?m)^{pattern}", "${kept}" if "<kept>" in pattern else "")
            sizes[name] = before - (before := _size(texts))
    return Wording(heading + texts.str.replace_all(_PICTURE, " "), heading + whole, passages, sizes)


def _size(texts: pl.Series) -> np.ndarray:
    return texts.str.len_bytes().cast(pl.Int64).fill_null(0).to_numpy()

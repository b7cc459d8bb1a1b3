"""Messages and documents as text for people."""

from tensormill.cli.views.fields import Facts, Lines, field, short_title
from tensormill.spec.wording import number_of

_LISTED_RECIPIENTS = 3


def messages(result: Facts) -> Lines:
    noun = "document" if "documents" in result else "message"
    for item in (items := result[f"{noun}s"]):
        yield from _document(item) if noun == "document" else _whole(item) if "text" in item else _brief(item)
    shown, matched = result["table"]["rows"] if "table" in result else len(items), result["matched"]
    yield f"{shown:,} of {number_of(matched, noun)}" + ("; --top lists more" if shown < matched else "")


def _document(document: Facts) -> Lines:
    facts = {name: short_title(value) for name, value in document.items() if value and name != "text"}
    if "text" not in document:
        yield "  ".join(facts.values())
        return
    yield from (field(name, document[name]) for name in facts)
    pages = document["text"].split("\f")
    for number, page in enumerate(pages, document.get("page") or 1):
        if len(pages) > 1:
            yield f"page {number}"
        yield from _body(page.replace("\r\n", "\n"))
    yield ""


def _body(text: str) -> Lines:
    # The margin keeps a text from passing for the fields of another.
    return (f"  | {line.expandtabs()}".rstrip() for line in text.split("\n"))


def _recipients(message: Facts, most: int) -> str:
    named, left_out = message["recipients"], message["recipients_left_out"]
    parts = [", ".join(named[:most])] if named else []
    if len(named) > most:
        parts.append(f"{len(named) - most:,} more")
    if left_out:
        parts.append(f"{left_out:,} left out")
    return " and ".join(parts)


def _score(message: Facts) -> str:
    if message["score"] is None:
        return ""
    rival = f" (closer to component {message['closer_to']})" if message.get("closer_to") else ""
    return f"{message['score']:.3g}{rival}"


def _brief(message: Facts) -> Lines:
    recipients, score = _recipients(message, _LISTED_RECIPIENTS), _score(message)
    yield f"{message['date'] or 'undated'}  {message['sender']}" + (f" -> {recipients}" if recipients else "")
    yield "    " + (f"{score}  " if score else "") + (message["subject"] or "(no subject)")


def _whole(message: Facts) -> Lines:
    member = f", {message['member']}" if message["member"] else ""
    fields = {
        "from": f"{message['name']} <{message['sender']}>".lstrip(),
        "to": _recipients(message, len(message["recipients"])),
        **{name: message[name] for name in ("date", "subject", "id")},
        "score": _score(message),
        "copies": message["copies"] > 1 and message["copies"],
        "attachments": ", ".join(message["attachments"]),
        "source": f"{message['file']}{member}, byte {message['start']:,}",
    }
    yield from (field(name, value) for name, value in fields.items() if value)
    if message["text"] is None:
        yield field("text", "not found at its source; give the mailbox with --mail")
    else:
        yield from _body(message["text"])
    yield ""

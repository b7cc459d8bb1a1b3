"""Messages as text for people."""

from tensormill.cli.views.fields import Facts, Lines, field

_LISTED_RECIPIENTS = 3


def messages(result: Facts) -> Lines:
    for message in result["messages"]:
        yield from _whole(message) if "text" in message else _brief(message)
    shown, matched = len(result["messages"]), result["matched"]
    yield f"{shown:,} of {matched:,} message(s)" + ("; --top lists more" if shown < matched else "")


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
        # The margin keeps a body from passing for the fields of another message.
        yield from (f"  | {line.expandtabs()}".rstrip() for line in message["text"].split("\n"))
    yield ""

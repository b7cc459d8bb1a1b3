"""The line that begins the text of an attachment, within the stored text of its message."""

import re

HEADING = re.compile(r"\n\n\[Attachment: ([^\n]*)\]\n\n")


def heading(name: str) -> str:
    return f"\n\n[Attachment: {name}]\n\n"

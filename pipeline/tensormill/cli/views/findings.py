"""The findings that a report opens with, and where the rest is."""

import shlex
import textwrap

from tensormill.cli.views.fields import Facts, Lines, field
from tensormill.spec.wording import number_of

_WIDTH, _MOST_NEW = 110, 5


def _wrapped(text: str, lead: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(
        _WIDTH, lead, " " * len(lead), break_long_words=False, break_on_hyphens=False
    )
    return wrapper.wrap(text)


def _sentences(result: Facts) -> Lines:
    for text in filter(None, (result["summary"], result["news"])):
        yield from (*_wrapped(text), "")
    listed = [finding for finding in result["findings"] if finding["leading"]]
    listed += [finding for finding in result["findings"] if finding["new"] and not finding["leading"]][
        :_MOST_NEW
    ]
    for number, finding in enumerate(listed, 1):
        yield from _wrapped(("(new) " if finding["new"] else "") + finding["sentence"], f"{number:>2}. ")
    yield "" if listed else "Nothing stands out from chance in what was read."


def report(result: Facts) -> Lines:
    yield from _sentences(result)
    yield (
        f"wrote {number_of(len(result['findings']), 'finding')} to {result['file']}, and their tables "
        "beside it"
    )


def exploration(result: Facts) -> Lines:
    if result["choices"]:
        yield from (*_wrapped(" ".join(result["choices"])), "")
    if result["report"]:
        yield from _sentences(result)
        yield field("report", f"{result['report']} ({number_of(len(result['findings']), 'finding')})")
    yield field("job", result["job"])
    if result["index"]:
        yield field("search", f"tensormill search {shlex.quote(result['index'])} WORDS")

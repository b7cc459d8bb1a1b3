"""Long lists, cut short for ingest's messages."""

from collections.abc import Mapping, Sequence

from tensormill.spec.wording import number_of

FEW = 5
_LISTED_REMARKS = 20


def first_few(texts: Sequence[str], total: int | None = None) -> str:
    """List the first `texts`, and mark that there are more of them, or more in `total`."""
    return ", ".join(texts[:FEW]) + (", ..." if (total or len(texts)) > FEW else "")


def by_reason(unread: Mapping[str, str]) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for path, reason in unread.items():
        paths.setdefault(reason, []).append(path)
    return paths


def unread_warnings(unread: Mapping[str, str], counts: Mapping[str, int]) -> list[str]:
    """Return a warning for each reason why files were skipped, which names the first of them."""
    return [
        f"{number_of(counts[reason], 'file was', 'files were')} skipped ({reason}): "
        f"{first_few(paths, counts[reason])}"
        for reason, paths in by_reason(unread).items()
    ]


def shortened(remarks: list[str]) -> list[str]:
    hidden = len(remarks) - _LISTED_REMARKS
    return remarks if hidden <= 0 else [*remarks[:_LISTED_REMARKS], f"and {hidden:,} more remarks"]

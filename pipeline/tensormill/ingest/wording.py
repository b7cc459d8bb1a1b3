"""Long lists, cut short for ingest's messages."""

from collections.abc import Sequence

FEW = 5
_LISTED_REMARKS = 20


def first_few(texts: Sequence[str], total: int | None = None) -> str:
    """List the first `texts`, and mark that there are more of them, or more in `total`."""
    return ", ".join(texts[:FEW]) + (", ..." if (total or len(texts)) > FEW else "")


def shortened(remarks: list[str]) -> list[str]:
    hidden = len(remarks) - _LISTED_REMARKS
    return remarks if hidden <= 0 else [*remarks[:_LISTED_REMARKS], f"and {hidden:,} more remarks"]

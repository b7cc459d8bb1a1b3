"""How many of its generations a store keeps, and which those are."""

import json
from contextlib import suppress

from tensormill.spec.errors import DamagedStoreError
from tensormill.store.arrays import METADATA
from tensormill.store.commits import generations_of, group_metadata, is_committed, number_of
from tensormill.store.failures import STORAGE_ERRORS
from tensormill.store.location import Location
from tensormill.store.ownership import remove_generation

_SETTING = f"keep/{METADATA}"


def kept_count(root: Location) -> int:
    """Return how many generations it keeps, with the present one."""
    try:
        return max(1, int(json.loads((root / _SETTING).read())["attributes"]["generations"]))
    except (FileNotFoundError, NotADirectoryError):
        return 1
    except (ValueError, KeyError, TypeError):
        raise DamagedStoreError(
            f"damaged store: cannot read {root / _SETTING}; `tensormill info {root} --keep N` writes it again"
        ) from None


def set_kept_count(root: Location, count: int) -> None:
    (root / _SETTING).write(group_metadata({"generations": count}), durable=True)


def kept_generations(root: Location) -> list[Location]:
    return [generation for generation in generations_of(root) if is_committed(root, generation)]


def remove_superseded(root: Location, present: Location) -> None:
    """Delete the generations that are not to be kept, and the drafts that can no longer commit."""
    with suppress(*STORAGE_ERRORS, DamagedStoreError):  # The next commit tries again.
        number, count = number_of(present), kept_count(root)
        for other in generations_of(root):
            if number_of(other) <= number and other.name != present.name:
                committed = is_committed(root, other)
                if not committed or number_of(other) <= number - count:
                    remove_generation(other, committed=committed)

"""What the models of slices ask of a tensor, and how a regular one is cut into slices for them."""

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import Resources
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.recipes.ragged import as_ragged
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.spec.options.parafac2 import Parafac2Options, Tucker1Options
from tensormill.spec.wording import in_units
from tensormill.store.modes import Mode
from tensormill.store.ragged import COLUMN, ROW, SLICE, is_ragged
from tensormill.store.tensors import TensorData

_WEIGHT_COPIES = 5


def check_slices(tensor: TensorData) -> None:
    if len(tensor.modes) != 3:
        raise InputError(
            f"slices need 3 modes: rows, columns and slices; this tensor has {len(tensor.modes)}"
        )
    tensor.refuse_unobserved("this model")


def sliced(tensor: TensorData, options: Parafac2Options | Tucker1Options, executor: Executor) -> TensorData:
    """Return the tensor as ragged rows x columns x slices, with the modes that the options name."""
    check_slices(tensor)
    names = [mode.name for mode in tensor.modes]
    if not tensor.norm:
        raise InputError("the tensor has no nonzero entries, so there is nothing to fit")
    columns, slices = (find_mode(name, names) if name else None for name in (options.columns, options.slices))
    if columns == slices and slices is not None:
        raise InputError(f"{names[slices]} cannot be both the columns and the slices")
    left = [at for at in range(3) if at not in (columns, slices)]
    slices = left.pop() if slices is None else slices
    columns = left.pop() if columns is None else columns
    roles = (left[0], columns, slices)
    if is_ragged(tensor.modes) and roles != (ROW, COLUMN, SLICE):
        raise InputError(
            f"this tensor is ragged, so its slices are {names[SLICE]} and its columns {names[COLUMN]}"
        )
    _check_room(tensor.modes[slices], options.rank, executor.resources)
    return as_ragged(tensor, executor, roles)


def _check_room(slices: Mode, rank: int, resources: Resources) -> None:
    """Refuse more slices than W has room for. The engine plans only for rows and columns."""
    size = slices.length * _WEIGHT_COPIES * Requirements(rank).row_bytes / resources.workers
    if size > resources.usable:
        raise InputError(
            f"{slices.length:,} slices at rank {rank:,} need at least {in_units(resources.limit_for(size))} "
            f"of memory, and the limit is {in_units(resources.memory)}: if the indices of {slices.name} "
            "are ids or times, `ingest table` makes them labels or bins"
        )

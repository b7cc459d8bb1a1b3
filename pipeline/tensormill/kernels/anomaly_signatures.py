"""The types with which `anomalies` calls its kernels. Run as a program, this compiles them."""

from numba.types import Tuple, UniTuple, boolean, float64, int64, uint32

from tensormill.kernels.episodes import watch_from
from tensormill.kernels.histories import cell_excess, strongest_blocks, turnovers

_SPANS, _NUMBERS, _TABLE = UniTuple(int64, 3), float64[::1], float64[:, ::1]
_PLACES, _INDICES, _WORK = int64[::1], uint32[::1], UniTuple(_NUMBERS, 5)
SIGNATURES = {
    watch_from: (int64, Tuple((_PLACES, _INDICES, _NUMBERS)), _TABLE, _SPANS, boolean, _WORK, _TABLE),
    turnovers: (_PLACES, _INDICES, _INDICES, int64, int64, int64),
    # The caller needs the rest in the opposite order, so the two processes seldom compile the same one.
    strongest_blocks: (_PLACES, int64[:, ::1], _NUMBERS, int64, _TABLE, int64[:, :, ::1]),
    cell_excess: (_PLACES, _PLACES, _NUMBERS, int64, int64, int64),
}

if __name__ == "__main__":
    for kernel, signature in SIGNATURES.items():
        kernel.compile(signature)

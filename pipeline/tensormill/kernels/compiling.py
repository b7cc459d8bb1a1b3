"""How kernels are compiled, and how wide a row of registers this processor affords."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_REVISION = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    Numba caches beside the source, or in the user's cache folder when the package is read-only.
    Tasks must reach a kernel through a plain function: a pickled one loses its cache.
    """
    # Numba watches only a kernel's own file, but its code also comes from the others in this folder.
    function.__qualname__ += f"_{_REVISION}"
    try:
        return numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # No folder is writable, as in some containers.
        return numba.njit(nogil=True, error_model="numpy")(function)


def _has_wide_registers() -> bool:
    features = numba.config.CPU_FEATURES
    return "+avx512f" in (binding.get_host_cpu_features().flatten() if features is None else features)


# Columns per pass. A sparse pass keeps one row of sums in registers, a dense pass four.
SPARSE_TILE, DENSE_TILE = (56, 32) if _has_wide_registers() else (32, 8)

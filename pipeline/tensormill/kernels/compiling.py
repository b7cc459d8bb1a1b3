"""How kernels are compiled, and how wide a row of registers this processor affords."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_SIBLING = re.compile(r"^from tensormill\.kernels(?:\.| import )(\w+)", re.MULTILINE)


@cache
def _revision(file: Path) -> str:
    """Changes with `file`, and with whatever it imports from this folder."""
    source = file.read_text("utf-8")
    imported = [_revision(Path(__file__).with_name(f"{name}.py")) for name in _SIBLING.findall(source)]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:8]


class _QuickCache(FunctionCache):
    """Numba sets up its whole compiler before it loads cached code: a third of a short command."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # The memory manager is all that compiled code needs.
        return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    Numba caches beside the source, or in the user's cache folder when the package is read-only.
    Tasks must reach a kernel through a plain function: a pickled one loses its cache.
    """
    # Numba watches only a kernel's own file, but its code also comes from those that it imports.
    function.__qualname__ += f"_{_revision(Path(function.__code__.co_filename))}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder is writable, as in some containers.
        compiled._cache = _QuickCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A part of an inner loop, which a call would slow down. It is compiled only within its callers."""
    return numba.njit(inline="always", error_model="numpy")(function)


def has_wide_registers() -> bool:
    features = numba.config.CPU_FEATURES
    return "+avx512f" in (binding.get_host_cpu_features().flatten() if features is None else features)


# Columns per pass. A sparse pass keeps one row of sums in registers, a dense pass four.
SPARSE_TILE, DENSE_TILE = 56, 32 if has_wide_registers() else 8
BLAS_WIDTH = 160 if has_wide_registers() else 64
"""From this many columns on, OpenBLAS is as fast as the dense passes."""

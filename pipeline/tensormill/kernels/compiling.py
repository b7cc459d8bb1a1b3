"""How kernels are compiled, and how wide a row of registers this processor affords."""

import hashlib
import logging
import pickle
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import register_jitable
from xxhash import xxh3_64

from tensormill.kernels.ahead import note_miss

_SIBLING = re.compile(r"^from tensormill\.kernels(?:\.| import )(\w+)", re.MULTILINE)
_CHECKSUM_BYTES = 8


@cache
def _revision(file: Path) -> str:
    """Return a hash of `file` and of whatever it imports from this folder."""
    source = file.read_text("utf-8")
    imported = [_revision(Path(__file__).with_name(f"{name}.py")) for name in _SIBLING.findall(source)]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:8]


class _CheckedCache(FunctionCache):
    """Machine code on disk: one file for each signature, which starts with its own checksum.

    Numba numbers its files in an unlocked index, so simultaneous saves can give one signature another's code.
    Here writers share nothing. A file that cannot be used is a miss, and the save that follows replaces it.
    """

    def _entry(self, signature: Any, codegen: Any) -> tuple[Any, Path]:
        """Return all that the code depends on, and its file. The kernel's name has the source's revision."""
        key = numba.__version__, self._index_key(signature, codegen)
        name = f"{self._impl.filename_base}.{xxh3_64(repr(key).encode()).hexdigest()}.nbc"
        return key, Path(self.cache_path, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would set up its whole compiler here, which takes a third of a short command.
        rtsys.initialize(context)  # The memory manager is all that compiled code needs.
        key, file = self._entry(signature, context.codegen())
        with suppress(Exception):  # Unpickling can raise anything.
            content = file.read_bytes()
            checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == xxh3_64(pickled).digest():
                saved_key, code = pickle.loads(pickled)
                if saved_key == key:
                    return self._impl.rebuild(context, code)
        logging.getLogger(__package__).info("compiling kernels for this processor, which later runs reuse")
        note_miss()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        key, file = self._entry(signature, compiled.codegen)
        pickled = dumps((key, self._impl.reduce(compiled)))
        partial = file.with_name(f"{uuid.uuid4().hex}.partial")
        with suppress(OSError):  # A full disk or a lost folder only costs the next run a compilation.
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(xxh3_64(pickled).digest() + pickled)
                partial.replace(file)
            finally:
                partial.unlink(missing_ok=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    Numba caches beside the source, or in the user's cache folder when the package is read-only.
    Tasks must reach a kernel through a plain function: a pickled one loses its cache.
    """
    # Numba watches only a kernel's own file, but its code also comes from those that it imports.
    function.__qualname__ += f"_{_revision(Path(function.__code__.co_filename))}"
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # No folder is writable, as in some containers.
        compiled._cache = _CheckedCache(function)
    return compiled


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile what only kernels call: with no entry for Python, and not again for each constant argument."""
    return register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a part of an inner loop only within its callers, since a call would slow the loop down."""
    return numba.njit(inline="always", error_model="numpy")(function)


def has_wide_registers() -> bool:
    features = numba.config.CPU_FEATURES
    return "+avx512f" in (binding.get_host_cpu_features().flatten() if features is None else features)


# Columns per pass. A sparse pass keeps one row of sums in registers, a dense pass four.
SPARSE_TILE, DENSE_TILE = 56, 32 if has_wide_registers() else 8
BLAS_WIDTH = 160 if has_wide_registers() else 64
"""From this many columns on, OpenBLAS is as fast as the dense passes."""

"""Starting another Python process that finds the same packages as this one."""

import os
import subprocess
import sys
from collections.abc import Sequence


def python_process(arguments: Sequence[str], streams: int) -> subprocess.Popen[bytes]:
    """Start Python with its input and output on `streams`."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-P", *arguments]
    return subprocess.Popen(
        command, stdin=streams, stdout=streams, stderr=subprocess.DEVNULL, env=environment
    )

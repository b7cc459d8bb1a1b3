"""Writing the results of a query as CSV or Parquet."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tensormill.analysis.tables.frames import frames_of, write_frames
from tensormill.api.runs import Run
from tensormill.spec.options.base import WriteOptions
from tensormill.spec.options.retrieval import table_format
from tensormill.store.files import Staged
from tensormill.store.location import Location, PathLike


def write_table(
    pieces: Iterable[Mapping[str, np.ndarray]],
    output: PathLike,
    options: WriteOptions,
    run: Run,
    result: dict[str, Any],
) -> dict[str, Any]:
    """Each piece has the same columns, of which object arrays are text. Returns `result`, with the file."""
    target = Location.of(output)
    kind = table_format(target.name)
    with Staged([target]) as staged:
        with staged.writing(target) as stream:
            rows = write_frames(frames_of(pieces, kind, run.id), kind, stream)
        result = result | {"table": {"file": str(target), "rows": rows, "run_id": run.id}}
        run.will_publish(staged, result)
        staged.publish(lambda file: options.overwrite or run.wrote(file))
    return result

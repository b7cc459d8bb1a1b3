"""`predict`: a model's values at the labels in a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensormill.analysis.prediction import Column, Predictor
from tensormill.api.opening import as_model
from tensormill.api.result_tables import write_table
from tensormill.api.runs import Run
from tensormill.engine.execution.session import session
from tensormill.ingest.append.inputs import gather
from tensormill.ingest.readers import table
from tensormill.recipes.columns import from_dictionary
from tensormill.recipes.time_bins import bin_labels
from tensormill.spec.errors import InputError
from tensormill.spec.modes import FILE_COLUMN, ModeColumn
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.predict import READING, PredictOptions
from tensormill.spec.wording import unlike
from tensormill.store.arrays import METADATA
from tensormill.store.generations import Draft
from tensormill.store.input_files import find_files
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.scratch import scratch_beside
from tensormill.store.sources import Rows


def _reading(model: ModelData, options: PredictOptions) -> TableOptions:
    recipe, names = model.input.get("recipe", {}), [mode.name for mode in model.modes]
    usual = recipe["modes"] if recipe.get("reader") == "table" else names
    columns = [ModeColumn.parse(own).column for own in options.modes or usual]
    if len(columns) != len(names):
        raise InputError(f"modes needs one column for each of {', '.join(names)}")
    if not options.modes and FILE_COLUMN in columns:
        columns = names
    modes = [
        f"{mode.name}={column}" + f":{mode.unit}" * bool(mode.unit)
        for mode, column in zip(model.modes, columns, strict=True)
    ]
    inherited = {name: recipe[name] for name in ("timezone", "date_order") if recipe.get(name)}
    return TableOptions.parse(
        inherited | options.model_dump(include={*READING}, exclude_none=True) | {"modes": modes}
    )


def _columns(rows: Rows, modes: Sequence[Mode]) -> Iterator[Column]:
    for at, (mode, codes) in enumerate(zip(modes, rows.codes, strict=True)):
        if mode.unit:
            bins, places = np.unique(codes, return_inverse=True)
            yield places, bin_labels(bins, mode.unit)
        else:
            yield codes, from_dictionary(rows.dictionaries[at]).to_numpy(zero_copy_only=False)


def predict(store: Any, output: PathLike, options: PredictOptions, run: Run) -> dict[str, Any]:
    model, target = as_model(store).data, Location.of(output)
    predictor, reading = Predictor(model), _reading(model, options)
    files, names = find_files(options.files), [mode.name for mode in model.modes]
    with scratch_beside(target) as scratch:
        with session(options) as executor:
            draft = Draft(scratch, "tensor", 1, scratch / "rows")
            (draft.folder / METADATA).write(b"{}")
            executor.check_sees([draft.folder / METADATA])
            scan = table.read(gather(files, reading, {}, draft, executor), reading, draft, executor)
        result: dict[str, Any] = {"kind": "predictions", "skipped": dict(scan.skipped)}

        def pieces() -> Iterator[dict[str, np.ndarray]]:
            for piece in scan.pieces:
                columns = list(_columns(piece.load(), model.modes))
                labels = {name: own[codes] for name, (codes, own) in zip(names, columns, strict=True)}
                yield labels | {unlike("prediction", names): predictor.values(columns)}
            # The result is recorded once the table is written, and these are known only then.
            unknown = {name: len(own) for name, own in predictor.unknown.items()}
            result.update(cells=predictor.cells, unpredicted=predictor.unpredicted, unknown_labels=unknown)
            result["warnings"] = scan.remarks + predictor.warnings()

        return write_table(pieces(), output, options, run, result)

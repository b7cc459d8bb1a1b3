"""`predict`: a model's values at the labels in a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensormill.analysis.prediction import Column, Predictor
from tensormill.api.opening import as_model
from tensormill.api.outputs import Output
from tensormill.api.results import Result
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
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.sources import Rows


class Predictions(Result, kind="predictions"):
    """The predictions themselves are only in the output, since they may not fit in memory."""

    skipped: dict[str, int]
    cells: int
    unpredicted: int
    unknown_labels: dict[str, int]
    warnings: list[str]


def _reading(model: ModelData, options: PredictOptions) -> TableOptions:
    recipe, names = model.input.recipe, [mode.name for mode in model.modes]
    usual = recipe.modes if recipe.reader == "table" else names
    columns = [ModeColumn.parse(own).column for own in options.modes or usual]
    if len(columns) != len(names):
        raise InputError(f"modes needs one column for each of {', '.join(names)}")
    if not options.modes and FILE_COLUMN in columns:
        columns = names
    modes = [
        f"{mode.name}={column}" + f":{mode.unit}" * bool(mode.unit)
        for mode, column in zip(model.modes, columns, strict=True)
    ]
    inherited = {name: value for name in ("timezone", "date_order") if (value := getattr(recipe, name))}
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


def predict(store: Any, output: Output, options: PredictOptions) -> Predictions:
    model = as_model(store).data
    predictor, reading = Predictor(model), _reading(model, options)
    files, names = find_files(options.files), [mode.name for mode in model.modes]
    draft = Draft(output.scratch, "tensor", 1, output.scratch / "rows")
    with session(options) as executor:
        (draft.folder / METADATA).write(b"{}")
        executor.check_sees([draft.folder / METADATA])
        scan = table.read(gather(files, reading, {}, draft, executor), reading, draft, executor)

    def predicted(rows: Rows) -> dict[str, np.ndarray]:
        columns = list(_columns(rows, model.modes))
        labels = {name: labels[codes] for name, (codes, labels) in zip(names, columns, strict=True)}
        return labels | {unlike("prediction", names): predictor.values(columns)}

    written = output.write_table(predicted(piece.load()) for piece in scan.pieces)
    return Predictions(
        skipped=dict(scan.skipped),
        cells=predictor.cells,
        unpredicted=predictor.unpredicted,
        unknown_labels={name: len(labels) for name, labels in predictor.unknown.items()},
        warnings=scan.remarks + predictor.warnings(),
        table=written,
    )

"""`predict`: a model's values at the labels in a table."""

from typing import Any

import numpy as np

from tensormill.analysis.prediction import Predictor, columns_of, reading_for
from tensormill.api.opening import as_model
from tensormill.api.outputs import Output
from tensormill.api.results import Result
from tensormill.api.working import placed, working
from tensormill.ingest.append.inputs import gather
from tensormill.ingest.readers import table
from tensormill.spec.options.predict import PredictOptions
from tensormill.spec.wording import unlike
from tensormill.store.generations import Draft
from tensormill.store.input_files import find_files
from tensormill.store.sources import Rows


class Predictions(Result, kind="predictions"):
    """What was predicted. With an output, the values are only there, since they may not fit in memory."""

    skipped: dict[str, int]
    cells: int
    unpredicted: int
    unknown_labels: dict[str, int]
    warnings: list[str]


def predict(store: Any, output: Output | None, options: PredictOptions) -> Predictions:
    model = as_model(store).data
    predictor, reading = Predictor(model), reading_for(model, options)
    files, names = find_files(options.files), [mode.name for mode in model.modes]

    def predicted(rows: Rows) -> dict[str, np.ndarray]:
        columns = list(columns_of(rows, model.modes))
        labels = {name: labels[codes] for name, (codes, labels) in zip(names, columns, strict=True)}
        return labels | {unlike("prediction", names): predictor.values(columns)}

    where = (options, output.scratch) if output else (placed(options, options.files), None)
    with working(*where) as (executor, folder):
        draft = Draft(folder, "tensor", 1, folder / "rows")
        scan = table.read(gather(files, reading, {}, draft, executor), reading, draft, executor)
        pieces = (predicted(piece.load()) for piece in scan.pieces)
        written, held = (output.write_table(pieces), []) if output else (None, list(pieces))
    return Predictions(
        skipped=dict(scan.skipped),
        cells=predictor.cells,
        unpredicted=predictor.unpredicted,
        unknown_labels={name: len(labels) for name, labels in predictor.unknown.items()},
        warnings=scan.remarks + predictor.warnings(),
        table=written,
    ).with_table(lambda: held)

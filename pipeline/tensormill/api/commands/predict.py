"""`predict`: a model's values at the labels in a table."""

from typing import Any

import numpy as np

from tensormill.analysis.prediction import Predictor, columns_of, reading_for
from tensormill.api.opening import as_model
from tensormill.api.outputs import Output
from tensormill.api.results import Result
from tensormill.engine.execution.session import session
from tensormill.ingest.append.inputs import gather
from tensormill.ingest.readers import table
from tensormill.spec.options.predict import PredictOptions
from tensormill.spec.wording import unlike
from tensormill.store.arrays import METADATA
from tensormill.store.generations import Draft
from tensormill.store.input_files import find_files
from tensormill.store.sources import Rows


class Predictions(Result, kind="predictions"):
    """What was predicted. The values themselves are only in the output, since they may not fit in memory."""

    skipped: dict[str, int]
    cells: int
    unpredicted: int
    unknown_labels: dict[str, int]
    warnings: list[str]


def predict(store: Any, output: Output, options: PredictOptions) -> Predictions:
    model = as_model(store).data
    predictor, reading = Predictor(model), reading_for(model, options)
    files, names = find_files(options.files), [mode.name for mode in model.modes]
    draft = Draft(output.scratch, "tensor", 1, output.scratch / "rows")
    with session(options) as executor:
        (draft.folder / METADATA).write(b"{}")
        executor.check_sees([draft.folder / METADATA])
        scan = table.read(gather(files, reading, {}, draft, executor), reading, draft, executor)

    def predicted(rows: Rows) -> dict[str, np.ndarray]:
        columns = list(columns_of(rows, model.modes))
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

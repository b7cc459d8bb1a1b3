"""`classify`: labels for documents, by ordinary or higher-order naive Bayes."""

from typing import Any, get_args

import numpy as np
from scipy.special import softmax

from tensormill.analysis.topics.naive_bayes import classes_of, held_out, log_odds, train
from tensormill.api.outputs import Output
from tensormill.api.results import Result
from tensormill.api.tensor import as_tensor
from tensormill.engine.execution.session import session
from tensormill.models.topics.corpus import DOCUMENTS, as_counts
from tensormill.spec.errors import InputError
from tensormill.spec.options.topics import BayesMethod, ClassifyOptions
from tensormill.spec.sizes import in_units

_BYTES_PER_CELL = 100
"""Of classes x (terms + documents), at the peak of counting paths."""


class Classes(Result, kind="classes"):
    method: str
    classes: dict[str, int]
    unlabelled: int
    held_out_documents: int
    accuracy: dict[str, float]
    predicted: dict[str, str] | None = None
    """For the documents without a class, unless they go to an output."""


def classify(x: Any, output: Output | None, options: ClassifyOptions) -> Classes:
    with session(options) as executor:
        matrix = as_counts(as_tensor(x).data, executor)
        names, classes = classes_of(matrix.modes[DOCUMENTS], options.label)
        cells = len(names) * sum(matrix.shape)
        if _BYTES_PER_CELL * cells > executor.resources.usable or cells >= 2**32:
            raise InputError(
                f"the {len(names):,} classes of {options.label!r} would take "
                f"{in_units(_BYTES_PER_CELL * cells)} of memory: use fewer classes or terms"
            )

        def odds(known: np.ndarray, method: BayesMethod) -> np.ndarray:
            return log_odds(train(matrix, known, len(names), method, executor), matrix, executor)

        known, tested = classes.copy(), held_out(classes, options.held_out, options.seed)
        known[tested] = -1
        accuracy = {
            method: float(np.mean(odds(known, method)[tested].argmax(axis=1) == classes[tested]))
            for method in get_args(BayesMethod)
            if len(tested)
        }
        chances = softmax(odds(classes, options.method), axis=1)
    labels, predicted = matrix.modes[DOCUMENTS].texts(), names[chances.argmax(axis=1)]
    result = Classes(
        method=options.method,
        classes=dict(zip(names, np.bincount(classes + 1)[1:].tolist(), strict=True)),
        unlabelled=int((classes < 0).sum()),
        held_out_documents=len(tested),
        accuracy=accuracy,
    )
    if output is None:
        result["predicted"] = dict(zip(labels[classes < 0], predicted[classes < 0], strict=True))
    table = {"document": labels, "label": np.append(names, "")[classes], "predicted": predicted}
    return result.with_table(lambda: [table | {"probability": chances.max(axis=1)}])

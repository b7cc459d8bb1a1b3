"""`classify`: labels for documents, by ordinary or higher-order naive Bayes."""

from typing import Any

import numpy as np

from tensormill.analysis.topics.naive_bayes import classes_of, classified
from tensormill.api.outputs import Output
from tensormill.api.results import Result
from tensormill.api.tensor import as_tensor
from tensormill.engine.execution.session import session
from tensormill.models.topics.corpus import DOCUMENTS, as_counts
from tensormill.spec.options.topics import ClassifyOptions


class Classes(Result, kind="classes"):
    method: str
    classes: dict[str, int]
    unlabelled: int
    held_out_documents: int
    accuracy: dict[str, float]
    predicted: dict[str, str] | None = None
    """The class found for each document that had none, unless those go to an output."""


def classify(x: Any, output: Output | None, options: ClassifyOptions) -> Classes:
    with session(options) as executor:
        matrix = as_counts(as_tensor(x).data, executor)
        names, classes = classes_of(matrix.modes[DOCUMENTS], options.label)
        chances, accuracy, tested = classified(matrix, classes, len(names), options, executor)
    labels, predicted = matrix.modes[DOCUMENTS].texts(), names[chances.argmax(axis=1)]
    result = Classes(
        method=options.method,
        classes=dict(zip(names, np.bincount(classes + 1)[1:].tolist(), strict=True)),
        unlabelled=int((classes < 0).sum()),
        held_out_documents=tested,
        accuracy=accuracy,
    )
    if output is None:
        result["predicted"] = dict(zip(labels[classes < 0], predicted[classes < 0], strict=True))
    table = {"document": labels, "label": np.append(names, "")[classes], "predicted": predicted}
    return result.with_table(lambda: [table | {"probability": chances.max(axis=1)}])

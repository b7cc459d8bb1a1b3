"""Naive Bayes over term x document counts. In a class of n documents, term w has the chance

    multinomial    (1 + uses_w) / (terms + all uses)    for each token
    bernoulli      (1 + documents_w) / (2 + n)          of being present
    higher-order   (1 + paths_w) / (2 + all paths)      of being present (Ganiz, Lytkin and Pottenger 2009)

Paths are counted within the class, and one that has none keeps its Bernoulli chances. Terms that no labelled
document has are left out. The memory is a few numbers per class for each term and each document.
"""

from typing import NamedTuple, get_args

import numpy as np
from scipy.sparse import coo_array
from scipy.special import softmax

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.path_counts import path_counts
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import suggestion
from tensormill.spec.options.topics import BayesMethod, ClassifyOptions
from tensormill.spec.wording import in_units
from tensormill.store.arrays import loaded
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_BYTES_PER_CELL = 100
"""The memory for each of classes x (terms + documents), at the peak of counting paths."""


class Classifier(NamedTuple):
    """A document's log odds are `bias + counts @ weights`."""

    weights: np.ndarray
    bias: np.ndarray
    by_presence: bool


def _by_class(entries: Entries, classes: np.ndarray, term_count: int) -> Entries:
    """Return the labelled documents' entries, with a separate range of terms for each class."""
    (terms, documents), values = entries
    kept = (numbers := classes[documents]) >= 0
    rows = numbers[kept].astype(np.uint32) * np.uint32(term_count) + terms[kept]
    return Entries(np.stack([rows, documents[kept]]), values[kept])


def train(
    matrix: TensorData, classes: np.ndarray, count: int, method: BayesMethod, executor: Executor
) -> Classifier:
    """Return the classifier of `count` classes. `classes` has each document's, or -1."""
    terms, documents = matrix.shape
    by_class = matrix.map(_by_class, classes, terms)
    by_presence, sizes = method != "multinomial", np.bincount(classes[classes >= 0], minlength=count)
    tally = executor.over(by_class, _uses, by_presence).total("counting", Tally.total)
    uses = tally.dense(count * terms).reshape(count, terms)
    is_seen, totals = uses.any(axis=0), 2.0 + sizes
    if method == "multinomial":
        totals = max(1, is_seen.sum()) + uses.sum(axis=1)
    elif method == "higher-order":
        paths = path_counts(by_class.partitions, (count * terms, documents), executor).reshape(count, terms)
        has_paths = paths.any(axis=1)
        uses[has_paths], totals[has_paths] = paths[has_paths], 2 + paths[has_paths].sum(axis=1) / 3
    chances = (1 + uses[:, is_seen]) / totals[:, None]
    absent = np.log1p(-chances) if by_presence else np.zeros((count, 1))
    weights = np.zeros((terms, count))
    weights[is_seen] = (np.log(chances) - absent).T
    with np.errstate(divide="ignore"):  # A class without documents is never chosen.
        return Classifier(weights, np.log(sizes) + absent.sum(axis=1), by_presence)


def _uses(entries: Entries, by_presence: bool) -> Tally:
    return Tally.of(entries.indices[0], np.sign(entries.values) if by_presence else entries.values)


def log_odds(classifier: Classifier, matrix: TensorData, executor: Executor) -> np.ndarray:
    """Return the log odds of documents x classes."""
    evidence = executor.over(matrix, _evidence, matrix.shape, executor.share(classifier))
    return np.asarray(evidence.total("classifying") + classifier.bias)


def _evidence(entries: Entries, shape: tuple[int, int], classifier: Classifier) -> np.ndarray:
    values = np.sign(entries.values) if classifier.by_presence else entries.values
    return np.asarray(coo_array((values, tuple(entries.indices)), shape).T @ classifier.weights)


def classes_of(documents: Mode, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes' names, and each document's number among them, or -1. Letter case is ignored."""
    columns = {name.casefold(): values for name, values in documents.columns.items()}
    if column.casefold() not in columns:
        raise InputError(
            f"the documents have no column {column!r}{suggestion(column, documents.columns)}; "
            f"they have {', '.join(documents.columns) or 'none'}"
        )
    labels = [label.strip() for label in loaded(columns[column.casefold()])]
    keys, firsts, numbers = np.unique(np.array(list(map(str.casefold, labels)), object), True, True)
    blanks = int(keys[0] == "")
    if len(keys) - blanks < 2:
        raise InputError(f"the column {column!r} must name at least two classes")
    return np.array(labels, object)[firsts[blanks:]], (numbers - blanks).astype(np.int32)


def _held_out(classes: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return the rows of that share of each class, but never its last document."""
    order = np.lexsort([np.random.default_rng(seed).random(len(classes)), classes])
    groups = np.split(order, classes[order].searchsorted(np.arange(classes.max() + 1)))[1:]
    return np.concatenate([rows[: min(round(share * len(rows)), len(rows) - 1)] for rows in groups])


def classified(
    matrix: TensorData, classes: np.ndarray, count: int, options: ClassifyOptions, executor: Executor
) -> tuple[np.ndarray, dict[str, float], int]:
    """Return chances of documents x classes, each method's held-out accuracy, and how many were tested."""
    cells = count * sum(matrix.shape)
    if _BYTES_PER_CELL * cells > executor.resources.usable or cells >= 2**32:
        raise InputError(
            f"the {count:,} classes of {options.label!r} would take "
            f"{in_units(_BYTES_PER_CELL * cells)} of memory: use fewer classes or terms"
        )

    def odds(known: np.ndarray, method: BayesMethod) -> np.ndarray:
        return log_odds(train(matrix, known, count, method, executor), matrix, executor)

    known, tested = classes.copy(), _held_out(classes, options.held_out, options.seed)
    known[tested] = -1
    accuracy = {
        method: float(np.mean(odds(known, method)[tested].argmax(axis=1) == classes[tested]))
        for method in get_args(BayesMethod)
        if len(tested)
    }
    return softmax(odds(classes, options.method), axis=1), accuracy, len(tested)

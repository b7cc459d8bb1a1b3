"""The counts of a model's documents. An index of version 0.1 has only their weights, which are undone."""

from collections.abc import Sequence

import numpy as np

from tensormill.kernels.coordinates import Entries
from tensormill.recipes.term_weights import Scheme
from tensormill.recipes.weights import divided_by_norms
from tensormill.store.models import ModelData
from tensormill.store.tensors import MappedPartition, Partition


def count_partitions(model: ModelData) -> Sequence[Partition]:
    """Return the counts of (term, document), of a text index or a topic model."""
    if model.lists:
        return model.lists.partitions()
    if model.kind.has_topics or not model.input.weighting:
        return model.postings
    scheme, weights = Scheme.of(model.input), model.arrays["term_weights"]
    scales = np.ones(model.modes[1].length)
    if scheme.unit_length:
        # The norm that a document was divided by is lost, but nearly every document has some term once.
        least = np.full(len(scales), np.inf)
        for partition in model.postings:
            entries = partition.load()
            local = _local_weights(entries, weights)
            np.minimum.at(least, entries.indices[1][local > 0], local[local > 0])
        scales = scheme.local(scales) / least
    return [
        MappedPartition(part, _counts, (scheme, weights, scales), part.measure) for part in model.postings
    ]


def _local_weights(entries: Entries, weights: np.ndarray) -> np.ndarray:
    return divided_by_norms(entries.values, weights[entries.indices[0]])


def _counts(entries: Entries, scheme: Scheme, weights: np.ndarray, scales: np.ndarray) -> Entries:
    counts = scheme.counts(_local_weights(entries, weights) * scales[entries.indices[1]])
    return Entries(entries.indices, counts.round().clip(min=1))

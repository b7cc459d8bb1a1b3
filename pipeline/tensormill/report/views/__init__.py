"""The view of each kind of model. One that has none gets the figures that any model has."""

from collections.abc import Iterator

from tensormill.report.figure import Figure
from tensormill.report.subject import Subject, View
from tensormill.report.views import (
    common,
    communities,
    cp,
    dedicom,
    granger,
    languages,
    profiles,
    svd,
    topics,
    tucker,
)
from tensormill.report.views import parafac2 as slices

_VIEWS = {
    "cp": cp.CP,
    "cmtf": cp.CMTF,
    "communities": communities.COMMUNITIES,
    "dedicom": dedicom.DEDICOM,
    "svd": svd.SVD,
    "parafac2": slices.PARAFAC2,
    "tucker1": slices.TUCKER1,
    "tucker": tucker.TUCKER,
    "granger": granger.GRANGER,
    "lda": topics.LDA,
    "ctm": topics.CTM,
    "collection": View("Multilingual collection", lambda _: iter(())),
}


def view_of(kind: str) -> View:
    return _VIEWS.get(kind) or View(f"Model of kind {kind}", profiles.profiles)


def figures_of(subject: Subject) -> Iterator[Figure]:
    if "language_maps" in subject.model.arrays:
        yield from languages.multilingual(subject)
    yield from subject.view.figures(subject)
    yield common.top_labels(subject)
    yield from common.convergence(subject)

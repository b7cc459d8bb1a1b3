"""PARAFAC2 and Tucker1: how strong each component is in each slice."""

from collections.abc import Iterator

from tensormill.report.figure import Figure
from tensormill.report.subject import Subject, View
from tensormill.report.views.common import strengths, weights
from tensormill.report.views.profiles import profiles
from tensormill.store.ragged import SLICE


def _figures(subject: Subject) -> Iterator[Figure]:
    yield from profiles(subject)
    if SLICE not in subject.timelines:
        caption = (
            "An even column is a component that all slices share, and an uneven one belongs to a few of them."
        )
        yield strengths(subject, SLICE, "Strength in each slice", caption)
    yield weights(subject)


PARAFAC2, TUCKER1 = View("PARAFAC2 model", _figures), View("Tucker1 model", _figures)

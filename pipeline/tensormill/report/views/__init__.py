"""The view of each kind of model. One that has none gets the figures that any model has."""

from collections.abc import Iterator
from itertools import islice
from pkgutil import resolve_name

from tensormill.report.figure import Figure
from tensormill.report.subject import Subject, View
from tensormill.report.views import common, languages, prevalence, profiles
from tensormill.spec.kinds import Kind
from tensormill.store.models import is_parallel


def view_of(kind: Kind) -> View:
    return resolve_name(kind.view) if kind.view else View(f"Model of kind {kind.name}", profiles.profiles)


def figures_of(subject: Subject) -> Iterator[Figure]:
    if is_parallel(subject.model):
        yield from languages.multilingual(subject)
    figures = subject.view.figures(subject)
    yield from islice(figures, 1)  # The first says what the components are.
    yield from prevalence.prevalence(subject)
    yield from figures
    yield common.top_labels(subject)
    yield from common.convergence(subject)

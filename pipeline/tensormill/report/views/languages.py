"""Models of a parallel corpus, and collections: whether documents gather by topic or by language."""

from collections.abc import Iterator

import numpy as np

from tensormill.analysis.retrieval.multilingual_sample import Sample
from tensormill.analysis.retrieval.translation_scores import ScoreSums, sums_found, versions_of
from tensormill.report.charts.matrix import heat_map
from tensormill.report.embedding import embedded
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import joined, short
from tensormill.report.style import FAINT, colour
from tensormill.report.subject import Subject, View

_MOST_SCORED, _MOST_MAPPED, _LEAST_MAPPED = 3000, 600, 4
_MOST_TOPICS = 8
_MARKERS = "os^DvP<X>"
_LEGEND = {"fontsize": 7.5, "markerscale": 1.6, "handletextpad": 0.1, "columnspacing": 0.8}


def _source(subject: Subject, documents: int) -> str:
    if subject.model.kind.is_fitted:
        return f"{documents:,} training documents"
    total = subject.model.modes[1].length
    return f"a sample of {documents:,} of the {total:,} documents" if documents < total else "the documents"


def _map(subject: Subject, sample: Sample) -> Figure:
    points, languages = embedded(sample.vectors[:_MOST_MAPPED]), sample.languages[:_MOST_MAPPED]
    distinct = sample.groups[-1] + 1
    found = subject.inquiry.ask("cluster", clusters=int(np.clip(distinct // 6, 1, _MOST_TOPICS)), starts=2)
    topics = np.array([found["assignment"][label] for label in sample.labels[:_MOST_MAPPED]])
    words = {topic["cluster"]: [short(word, 16) for word in topic["words"]] for topic in found["clusters"]}
    colourings = {
        "by language": {short(name, 12): languages == at for at, name in enumerate(sample.language_names)},
        "by topic": {f"{number}  {joined(words[number], 30)}": topics == number for number in words},
    }

    def draw(canvas: Canvas) -> None:
        panels = zip(canvas.subplots(1, 2), colourings.items(), (5, 2), strict=True)
        for axes, (title, groups), columns in panels:
            for place, (name, is_member) in enumerate(groups.items()):
                style = {"marker": _MARKERS[place % len(_MARKERS)], "alpha": 0.8, "linewidths": 0}
                axes.scatter(*points[is_member].T, 14, colour(place), label=name, **style)
            axes.set(title=title, xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color=FAINT)
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns, **_LEGEND)

    caption = (
        f"One map (t-SNE) of {_source(subject, len(points))}, coloured twice. Similar documents lie close "
        "together, and long distances mean little. Where the model works, the languages are mixed on the "
        "left, with translations in small knots, and the topics keep apart on the right."
    )
    return Figure("map", "Documents by language and by topic", caption, 5.4, draw)


def _pairs(subject: Subject, sample: Sample) -> Iterator[Figure]:
    order = np.argsort(sample.languages, kind="stable")
    languages, groups = sample.languages[order], sample.groups[order]
    queries, versions = versions_of(groups, languages, len(sample.language_names))
    if not len(queries):
        subject.notes.append("No id occurs in two languages, so there is no table of language pairs.")
        return
    found = ScoreSums(*sums_found(sample.vectors[order], languages, queries, versions))
    used = np.flatnonzero(found.sought.diagonal())
    sought = np.where(np.eye(len(versions.T), dtype=bool) | (found.sought == 0), np.nan, found.sought)
    tables = {
        "nearest in its language (P1)": found.first / sought,
        "among the five nearest of all (MP5)": found.among_nearest / sought,
    }
    names = [short(sample.language_names[at], 12) for at in used]

    def draw(canvas: Canvas) -> None:
        for axes, (title, table) in zip(canvas.subplots(1, 2), tables.items(), strict=True):
            heat_map(axes, table[np.ix_(used, used)], names, names, limits=np.ones(1), pattern=".2f")
            axes.set(title=title, xlabel="language of the translation", ylabel="language of the query")

    caption = (
        f"Among {_source(subject, len(groups))}, the share that find their own translation. "
        "Over all pairs, P1 is {p1:.3f} and MP5 is {mp5:.3f}.".format(**found.overall())
    )
    if subject.model.kind.is_fitted:
        caption += " The model has seen these, so for a fair test index other documents and report on those."
    yield Figure("languages", "Finding translations", caption, min(6, 1.4 + 0.38 * len(names)), draw)


def multilingual(subject: Subject) -> Iterator[Figure]:
    sample = subject.inquiry.documents(_MOST_SCORED)
    if len(sample.labels) < _LEAST_MAPPED:
        subject.notes.append("Too few documents have a vector to draw a map of them.")
        return
    yield _map(subject, sample)
    yield from _pairs(subject, sample)


COLLECTION = View("Multilingual collection", lambda _: iter(()))

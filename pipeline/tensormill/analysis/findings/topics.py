"""Who wrote about what, and when.

A model with topics to spare proposes them, and those that it has cut in two are joined. A document counts
for one only if it also has the words that name it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.special import kl_div, rel_entr

from tensormill.analysis.findings.corpus import Corpus
from tensormill.analysis.findings.finding import Chapter, Finding
from tensormill.analysis.findings.mailbox import Mailbox
from tensormill.analysis.findings.news import News
from tensormill.analysis.findings.sentences import joined, over, quoted, share
from tensormill.analysis.summaries.top_labels import largest
from tensormill.analysis.summaries.topics import distinctiveness
from tensormill.analysis.topics.grouping import thread_squares
from tensormill.analysis.topics.prevalence import Prevalence, as_topics, proportions, summed
from tensormill.spec.wording import number_of
from tensormill.store.models import ModelData

_CANDIDATES, _WORDS, _NAMING = 40, 10, 4
_LEAST_HITS, _LEAST_MEMBERS, _FEWEST_WORDS, _LEAST_TIE = 2, 2, 3, 0.22
_LEAST_DENSITY = 1 / 500
"""A long document mentions much that it is not about, so a word counts only with this share of it."""
_LEAST_GAIN = 6
"""In log-likelihood over independent words, for each word: about what choosing it among hundreds gains."""
_ONE_SUBJECT = 0.6
_LEAST_USE, _LEAST_LIFT = 0.06, 2
"""A word is in this share of its topic's documents, and so many times as often as in the others."""


class Topic(NamedTuple):
    id: str
    words: list[str]
    uses: np.ndarray
    """How many of its documents have each word."""
    members: np.ndarray
    merits: np.ndarray
    """How typical each member is."""


def topics_of(corpus: Corpus, model: ModelData, news: News) -> list[Topic]:
    """Return the topics that the documents bear out, from the one of most interest."""
    leading, shares = np.zeros(corpus.count, int), np.zeros(corpus.count)
    for rows, block in proportions(model):
        leading[rows], shares[rows] = block.argmax(axis=1), block.max(axis=1)
    leading[shares == 0] = -1
    sizes = np.array([own * corpus.can_name for own in distinctiveness(as_topics(model))])
    candidates = np.unique(np.concatenate([largest(own, _CANDIDATES) for own in sizes]))
    has, sizes = corpus.holding(candidates, _LEAST_DENSITY), sizes[:, candidates]

    def topic_of(columns: list[int]) -> Topic | None:
        is_proposed, words = np.isin(leading, columns), largest(sizes[columns].sum(axis=0), _CANDIDATES)
        words = words[_telling(has[:, words], is_proposed, corpus.lengths)]
        words = words[_coherent(has[:, words])]
        hits = has[:, words].sum(axis=1, dtype=np.int8)
        members = np.flatnonzero(is_proposed & (hits >= _LEAST_HITS))
        if len(members) < _LEAST_MEMBERS or len(words) < _FEWEST_WORDS or _is_chance(has[:, words]):
            return None
        uses, everywhere = (some.sum(axis=0, dtype=int) for some in (has[:, words][members], has[:, words]))
        order = np.argsort(-rel_entr(uses / len(members), everywhere / corpus.count), kind="stable")
        names, merits = corpus.words[candidates[words[order]]].tolist(), hits[members] * shares[members]
        return Topic(
            news.id_of("topic", model.component_ids[columns].tolist()), names, uses[order], members, merits
        )

    def interest(topic: Topic) -> float:
        """Return more for more threads and documents, and for words that more of those have."""
        size = len(topic.members)
        return math.sqrt(corpus.interest(topic.members) * size) * topic.uses[:_NAMING].mean() / size

    topics = filter(None, map(topic_of, _subjects(has, leading, len(sizes))))
    return sorted(topics, key=lambda topic: (-interest(topic), topic.id))


def _subjects(has: csc_array, leading: np.ndarray, rank: int) -> list[list[int]]:
    """Return the components, with those together whose documents stand out by much the same words."""
    rows = np.flatnonzero(leading >= 0)
    members = csr_array((np.ones(len(rows), np.float32), (leading[rows], rows)), (rank, len(leading)))
    uses, sizes = (members @ has).toarray(), members.sum(axis=1)
    usual, subjects = uses.sum(axis=0) / sizes.sum(), [[column] for column in range(rank)]
    while len(subjects) > 1:
        counts = np.array([sizes[own].sum() for own in subjects])
        rates = np.array([uses[own].sum(axis=0) for own in subjects]) / counts.clip(1)[:, np.newaxis]
        profiles = (np.sqrt(rates) - np.sqrt(usual)).clip(0)
        products = profiles @ profiles.T
        # A few documents stand out by chance words too, which must not set them apart.
        noise = np.minimum(usual, 1 / (8 * counts.clip(1)[:, np.newaxis])).sum(axis=1)
        squares = np.maximum(products.diagonal() - noise, products.diagonal() / 2).clip(1e-12)
        cosines = np.triu(products / np.sqrt(np.outer(squares, squares)), 1)
        if cosines.max() < _ONE_SUBJECT:
            break
        first, second = np.unravel_index(cosines.argmax(), cosines.shape)
        subjects[first] += subjects.pop(second)
    return subjects


def _is_chance(has: csc_array) -> bool:
    """Return whether these words meet in documents no more than some words of a large vocabulary would."""
    both = (has.T.astype(float) @ has).toarray()
    found, expected = (
        np.triu(pairs, 1).sum() for pairs in (both, np.outer(*[both.diagonal()] * 2) / has.shape[0])
    )
    return bool(kl_div(found, expected) < _LEAST_GAIN * len(both))


def _coherent(has: csc_array) -> list[int]:
    """Return the columns of documents x words whose words go together, with as many of the first as may be.

    A model may put two subjects in one topic, and a sentence that names both would be true of neither.
    """
    both = (has.T.astype(float) @ has).toarray() / has.shape[0]
    with np.errstate(divide="ignore", invalid="ignore"):  # Their normalised pointwise mutual information.
        ties = np.nan_to_num(
            np.log(both / np.outer(both.diagonal(), both.diagonal())) / -np.log(both), nan=-1
        )

    def grown(seed: int) -> list[int]:
        chosen = [seed]
        for word in range(len(ties)):
            if word != seed and len(chosen) < _WORDS and ties[word, chosen].mean() >= _LEAST_TIE:
                chosen.append(word)
        return chosen

    return max(map(grown, range(len(ties))), key=lambda words: sum(1 / (at + 5) for at in words), default=[])


def _telling(has: csc_array, is_member: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the words, which are the columns, that are frequent among the members and rarer outside."""
    inside, outside = (mask.astype(float) @ has for mask in (is_member, ~is_member))
    members = int(is_member.sum())
    # Long documents have more of any word, and that is no subject.
    chance = max(
        members / max(1, len(lengths) - members), lengths[is_member].sum() / max(1, lengths[~is_member].sum())
    )
    is_frequent = inside >= max(_LEAST_MEMBERS, _LEAST_USE * members)
    return np.flatnonzero(is_frequent & (inside >= _LEAST_LIFT * chance * outside))


def topic_chapter(corpus: Corpus, topics: list[Topic]) -> Chapter:
    noun, places = corpus.noun, np.full(corpus.count, -1)
    for at, topic in enumerate(topics):
        places[topic.members] = at
    prevalence = None
    if corpus.periods and topics:
        columns = np.arange(len(topics))
        blocks = ((rows, (places[rows, None] == columns) * 1.0) for rows in _blocks(corpus.count))
        threads = thread_squares(corpus.threads, corpus.periods.members)
        prevalence = summed(corpus.periods, threads, [{}] * len(topics), blocks)
    covered = share(np.count_nonzero(places >= 0), corpus.count)
    ids = np.array([*(topic.id for topic in topics), ""], object)
    return Chapter(
        "Who wrote about what, and when" if isinstance(corpus, Mailbox) else "Topics",
        f"A {noun} is about a topic if the model gives that topic its largest share, and it has at least two "
        f"of the topic's words, each once in 500 words or more. That holds for {covered} of the {noun}s.",
        [_finding(corpus, topic, prevalence, at) for at, topic in enumerate(topics)],
        leading=3 if isinstance(corpus, Mailbox) else 5,
        tables={f"{noun}s": corpus.table(np.arange(corpus.count)) | {"topic": ids[places]}},
    )


def _blocks(count: int) -> list[slice]:
    return [slice(first, first + 2**14) for first in range(0, count, 2**14)]


def _finding(corpus: Corpus, topic: Topic, prevalence: Prevalence | None, column: int) -> Finding:
    members = topic.members
    sentences = [f"{number_of(len(members), corpus.noun)} are about {quoted(topic.words[:_NAMING])}."]
    if isinstance(corpus, Mailbox):
        sentences.append(corpus.writers(members))
    marked = slice(0)
    if prevalence:
        when, marked = _when(corpus, prevalence, column)
        sentences += when
    uses = [f"{word} ({count:,})" for word, count in zip(topic.words, topic.uses.tolist(), strict=True)]
    return Finding(
        topic.id,
        " ".join(sentences),
        len(members),
        [f"Its words, with the number of these {corpus.noun}s that have each, are {joined(uses)}."],
        corpus.evidence(corpus.chosen(members, topic.merits), topic.words),
        series=corpus.series(members, marked),
    )


def _when(corpus: Corpus, prevalence: Prevalence, column: int) -> tuple[list[str], slice]:
    """Return a sentence on the topic's peak, if it has one, and the periods of that."""
    if not (peak := prevalence.peak(column) or prevalence.burst(column)):
        return [], slice(0)
    when = over(prevalence.groups, peak.first, peak.last)
    lead = "The topic peaks" if prevalence.peak(column) else "A few threads make it peak"
    sentence = (
        f"{lead} {when}, with {round(peak.share * peak.documents):,} of "
        f"{number_of(peak.documents, corpus.noun)} "
        f"({share(peak.share, 1)}, against {share(peak.elsewhere, 1)} at other times)."
    )
    return [sentence], slice(peak.first, peak.last + 1)

"""The groups of people that a model of roles proposes, with their traffic and their words as counted."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import rel_entr

from tensormill.analysis.findings.finding import Chapter, Finding
from tensormill.analysis.findings.mailbox import Mailbox
from tensormill.analysis.findings.news import News
from tensormill.analysis.findings.sentences import and_others, joined, quoted, share
from tensormill.analysis.summaries.top_labels import largest
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.columns import from_strings, positions_in
from tensormill.spec.wording import number_of
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData

_LEAST_LOADING = 0.05
"""A member has this share of the role's largest loading. The model says next to nothing of the rest."""
_LEAST_MEMBERS, _LEAST_THREADS, _LEAST_LIFT = 3, 10, 1.5
_LEAST_MIXING = 0.7
_LEAST_SHARE, _ONE_PERSON = 0.4, 0.8
"""The least share of a group's messages that go to one role, and the most that one member sends."""
_CANDIDATES, _WORDS, _NAMED = 60, 5, 3


class Roles:
    def __init__(self, mail: Mailbox, model: ModelData, news: News) -> None:
        self._mail, self._ids = mail, model.component_ids.tolist()
        people, loadings = model.modes[0], np.abs(loaded(model.factors[0]))
        is_member = loadings.max(axis=1) > _LEAST_LOADING * loadings.max(axis=0)[loadings.argmax(axis=1)]
        rows = positions_in(from_strings(mail.addresses.tolist()), from_strings(people.texts().tolist()))
        roles = np.append(np.where(is_member, loadings.argmax(axis=1), -1), -1)[rows]
        self.of_people = np.where(mail.is_person & mail.is_correspondent, roles, -1)
        """Each person's column of the model, or -1."""
        self._loadings = np.append(loadings.max(axis=1), 0)[rows]
        self._count()
        while pair := self._mixing():
            is_first = (
                news.id_of("group", [self._ids[role] for role in pair]) == f"group-{self._ids[pair[0]]}"
            )
            kept, joining = pair if is_first else pair[::-1]
            self.of_people[self.of_people == joining] = kept
            self._count()

    def _count(self) -> None:
        mail, members = self._mail, np.flatnonzero(self.of_people >= 0)
        shape = len(self.of_people), len(self._ids)
        membership = csr_array((np.ones(len(members)), (members, self.of_people[members])), shape)
        deliveries = mail.recipients @ membership
        self._reaches = deliveries.toarray() > 0
        """Messages x roles: whether any member is a recipient."""
        self._of_messages = self.of_people[mail.senders]
        self._traffic = (membership[mail.senders].T @ deliveries).toarray()

    def _mixing(self) -> tuple[int, int] | None:
        """Return two roles that are one team, if any are: they write both ways, as much as to themselves."""
        traffic, own = self._traffic, self._traffic.diagonal()
        sent, got = own[:, None] + traffic, own[:, None] + traffic.T
        chance = sent * got.T / (sent + sent.T).clip(1)
        is_mutual = (2 * traffic >= traffic.T) & (traffic >= _LEAST_MIXING * chance)
        # Two roles that write mostly to a third are no team, however they divide the rest.
        is_mutual &= sent >= _LEAST_SHARE * traffic.sum(axis=1, keepdims=True)
        between = np.triu((is_mutual & is_mutual.T) * (traffic + traffic.T), 1)
        first, second = np.unravel_index(between.argmax(), between.shape)
        return (int(first), int(second)) if between.any() else None

    def chapter(self) -> Chapter:
        mail, words = self._mail, self._words()
        findings = [found for role, own in enumerate(words) if (found := self._finding(role, own))]
        ids = np.array([*(f"group-{number}" for number in self._ids), ""], object)
        people = {
            "address": mail.addresses,
            "name": mail.index.columns["names"].read(),
            "kind": mail.kinds,
            "group": ids[self.of_people],
            "sent": mail.sent,
            "received": mail.received,
        }
        return Chapter(
            "Groups and roles",
            "A person belongs to the role in which the model of who writes to whom has them most. Lists and "
            "robots belong to none. A message goes to a group if any of its recipients is a member.",
            sorted(findings, key=lambda finding: -finding.count),
            leading=2,
            tables={"people": people},
        )

    def _members(self, role: int, named: int = _NAMED) -> str:
        is_member = self.of_people == role
        leaders = largest(self._loadings * is_member, named)
        return and_others(self._mail.names(leaders), np.count_nonzero(is_member))

    def _finding(self, role: int, words: list[str]) -> Finding | None:
        """Return the group, if it sends most of the mail, or writes to some group far more than others do."""
        mail, is_sent = self._mail, self._of_messages == role
        sent, others = int(is_sent.sum()), int((~is_sent).sum())
        if (
            len(np.unique(mail.threads[is_sent])) < _LEAST_THREADS
            or np.count_nonzero(self.of_people == role) < _LEAST_MEMBERS
        ):
            return None
        to, from_others = self._reaches[is_sent].sum(axis=0), self._reaches[~is_sent].sum(axis=0)
        is_marked = (to * others >= _LEAST_LIFT * from_others * sent) & (to >= _LEAST_SHARE * sent)
        if mail.sent[self.of_people == role].max() > _ONE_PERSON * sent:
            return None
        target = role if is_marked[role] and to[role] >= 0.5 * sent else int(np.argmax(to * is_marked))
        if sent > others and 4 * np.count_nonzero(self.of_people == role) <= np.count_nonzero(mail.sent):
            target = role
            sentence = (
                f"{self._members(role)} are the core: they sent {sent:,} of the {mail.count:,} messages, "
                f"{to[role]:,} of them to one another."
            )
        elif is_marked[target]:
            lead = "write to one another" if target == role else f"write to {self._members(target, 2)}"
            sentence = (
                f"{self._members(role)} {lead}: {to[target]:,} of their {number_of(sent, 'message')} "
                f"go there ({share(to[target], sent)}, against {share(from_others[target], others)} "
                "of other people's)."
            )
        else:
            return None
        if words:
            sentence += f" Their words are {quoted(words)}."
        traffic = [
            f"{to[other]:,} to {'one another' if other == role else f'group {self._ids[other]}'}"
            for other in largest(to, len(to))
        ]
        details = [
            f"They are group {self._ids[role]}, and send {joined(traffic)}.",
            f"They get {number_of(from_others[role], 'message')} from outside.",
        ]
        rows = np.flatnonzero(is_sent & self._reaches[:, target])
        evidence = mail.evidence(mail.chosen(rows, self._loadings[mail.senders[rows]]), words)
        return Finding(
            f"group-{self._ids[role]}", sentence, sent, details, evidence, series=mail.series(rows)
        )

    def _words(self) -> list[list[str]]:
        """Return, for each role, words that several members use, and far more often than other people do."""
        mail, count = self._mail, len(self._ids)
        # Or the words of a group would be those of its busiest member's signature.
        groups, weights = self._of_messages % (count + 1), mail.sent[mail.senders] ** -0.5
        shared = map(mail.scan.share, (groups, weights))
        (tally,) = mail.scan.tallies(_uses_by_group, *shared, count + 1)
        uses = csr_array(
            (tally.sums, np.divmod(tally.indices, count + 1)[::-1]), (count + 1, mail.terms.length)
        )
        sizes, totals = np.bincount(groups, weights, count + 1), uses.sum(axis=0)
        candidates = []
        for role in range(count):
            inside = uses[[role]].toarray()[0]
            rate, usual = inside / (sizes[role] or 1), (totals - inside + 1) / (sizes.sum() - sizes[role] + 1)
            is_telling = mail.can_name & (rate >= 2 * usual)
            candidates.append(largest(rel_entr(rate, usual) * is_telling, _CANDIDATES))
        terms = np.unique(np.concatenate(candidates))
        holding, words = mail.holding(terms), []
        for role, own in enumerate(candidates):
            rows = np.flatnonzero(groups == role)
            messages, columns = holding[:, terms.searchsorted(own)][rows].nonzero()
            users = np.unique(mail.senders[rows[messages]].astype(np.int64) * _CANDIDATES + columns)
            is_shared = np.bincount(users % _CANDIDATES, minlength=len(own)) >= _LEAST_MEMBERS
            words.append(mail.words[own[is_shared & ~mail.is_name[own]][:_WORDS]].tolist())
        return words


def _uses_by_group(entries: Entries, groups: np.ndarray, weights: np.ndarray, count: int) -> list[Tally]:
    terms, messages = entries.indices
    return [Tally.of(terms.astype(np.int64) * count + groups[messages], weights[messages])]

"""What is said of the documents that a query has found: who wrote them and when, and where they match."""

from collections.abc import Sequence

import numpy as np

from tensormill.analysis.labels import Item, described_documents
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.matching import Term
from tensormill.analysis.retrieval.query_syntax import Wanted
from tensormill.analysis.retrieval.snippets import Sought, mail_snippet, matches_in, readable, snippet
from tensormill.store.arrays import take
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe

_FACTS = {
    "date": ("date", "published", "created", "sent", "posted", "time", "timestamp", "datetime", "year"),
    "sender": ("sender", "from"),
    "author": ("author", "authors"),
    "page": ("page",),
}
"""What a hit has, and the columns that may hold it."""
_TITLES = ("title", "subject", "headline")
_LONGEST_TITLE = 300
_TEXTS_AT_ONCE = 100


def described(documents: Mode, recipe: Recipe, rows: np.ndarray, **more: np.ndarray) -> list[Item]:
    """Return each document's label, whichever of the `_FACTS` and a title it has, and its entry of `more`."""
    by = recipe.by
    columns = {name.casefold(): column for name, column in documents.columns.items()}
    facts = _FACTS | {"date": (by.column.casefold(), *_FACTS["date"])} if by and by.unit else _FACTS
    found = {fact: next((name for name in names if name in columns), None) for fact, names in facts.items()}
    items = described_documents(
        documents, rows, **{fact: take(columns[name], rows) for fact, name in found.items() if name}, **more
    )
    for item in items:
        if page := item.pop("page", None):
            item["page"] = int(page) if page.isdecimal() else page
    return items


def sought_by(index: Index, terms: Sequence[Term], phrases: Sequence[Wanted] = ()) -> Sought:
    """Return what marks these terms and phrases. An entity is marked by its name and its aliases."""
    vocabulary, postings = index.vocabulary, index.postings
    words, names, surnames, weights = dict[str, int](), dict[Wanted, int](), dict[Wanted, int](), []
    for number, term in enumerate(terms):
        for label in (*vocabulary.labels[term.rows], *postings.aside_terms[term.aside_rows]):
            if ":" in label:
                names |= dict.fromkeys(map(Wanted, vocabulary.tokeniser.phrases_for(label)), number)
                if label.startswith("person:") and " " in label:  # A person soon goes by the surname.
                    surnames[Wanted(label.rpartition(" ")[2])] = number
            else:
                words[label] = number
        weights.append(
            float(postings.rarity(min(postings.documents, index.document_counts[term.rows].sum())))
        )
    names |= {phrase: len(terms) + at for at, phrase in enumerate(phrases)}
    weights += [1 + 3 * sum(weights)] * len(phrases)
    return Sought(words, surnames | names, weights, surnames.keys() - names.keys())


def add_snippets(
    index: Index, items: Sequence[Item], rows: np.ndarray, sought: Sought, language: str | None
) -> None:
    """Give each item its `snippet` and where that is, if the index has the text."""
    if not (contents := index.model.contents):
        return
    recipe = index.model.input.recipe
    first_column, *others = recipe.stored.get("text_columns") or [""]
    is_split = recipe.stored.get("split") not in (None, "none")
    is_titled = recipe.is_mail or (bool(others) and first_column.casefold() in _TITLES and not is_split)
    for first in range(0, len(rows), _TEXTS_AT_ONCE):
        texts = list(map(readable, contents.texts_at(rows[first : first + _TEXTS_AT_ONCE])))
        found = matches_in(texts, sought, index.vocabulary.tokeniser, language)
        for item, text, matches in zip(items[first:], texts, found, strict=False):
            title, _, rest = text.partition("\n")
            if not (is_titled or title.strip() == item.get("title")):
                title = rest = ""
            quote = mail_snippet if recipe.is_mail else snippet
            quoted = quote(text, matches, sought.weights, len(title) + 1 if rest.strip() else 0)
            if title and "title" not in item:
                item["title"] = title[:_LONGEST_TITLE]
            if is_split:  # Its text does not begin where the document does.
                quoted.pop("line", None)
                if (later := quoted.pop("page", 1) - 1) and "page" in item:
                    item["page"] += later
            item.update(quoted)

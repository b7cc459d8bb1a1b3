"""What a page says in words: the result, how the data was prepared, and what was skipped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from tensormill.report.names import cut
from tensormill.spec.errors import redact
from tensormill.spec.explained import changes, explained
from tensormill.spec.options.base import MASK
from tensormill.spec.wording import and_more, in_words, ingest_facts
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import TensorData

Facts = list[tuple[str, str]]

_MOST_FACTS, _MOST_LISTED, _LONGEST = 60, 8, 400
_TIMES = " \u00d7 "
_HEADLINES = (
    "relative_error",
    "held_out_rmse",
    "log_likelihood",
    "perplexity",
    "coherence",
    "modularity",
    "sweeps",
    "converged",
)


def said(text: str) -> str:
    """Return an option or a message, which may quote a URL and have any length, redacted and cut."""
    return cut(redact(text), _LONGEST)


def _words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        value = [f"{name}: {words}" for name, words in _settings(value)]
    if isinstance(value, list | tuple):
        if value and all(item == MASK for item in value):
            return f"{len(value):,} item(s), not shown"
        return ", ".join(map(_words, value[:_MOST_LISTED])) + and_more(len(value) - _MOST_LISTED)
    return format(value, ".6g" if isinstance(value, float) else "," if isinstance(value, int) else "")


def _settings(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if value is not None and (words := _words(value)):
            yield name.replace("_", " "), words


def _tidy(facts: Iterable[tuple[str, str]]) -> Facts:
    return [(cut(name, 40), said(text)) for name, text in islice(facts, _MOST_FACTS)]


def _modes(modes: Sequence[Mode]) -> Iterator[tuple[str, str]]:
    for mode in modes:
        span = " to ".join(sorted(mode.texts())[:: max(1, mode.length - 1)]) if mode.unit else ""
        yield mode.name, f"{mode.length:,} " + (f"{mode.unit}(s), {span}" if mode.unit else "label(s)")


def data_facts(modes: Sequence[Mode], recipe: Recipe, summary: dict[str, Any]) -> dict[str, Facts]:
    skipped = summary.get("files_skipped", {})
    files = (("skipped", f"{count:,} file(s): {reason}") for reason, count in skipped.items())
    read = _tidy([*ingest_facts(summary), *files])
    options = {**recipe.text, **recipe.stored, "text": None} if recipe.text else recipe.stored
    return {
        "Modes": _tidy(_modes(modes)),
        "What was read and skipped": read or [("source", "an array, with its values as given")],
        "How it was prepared": _tidy(_settings(options)),
    }


def _shape(modes: Sequence[Mode]) -> tuple[str, str]:
    names = _TIMES.join(mode.name for mode in modes)
    return cut(names, 120), _TIMES.join(f"{mode.length:,}" for mode in modes)


def tensor_headlines(tensor: TensorData) -> Facts:
    sizes = ("nonzeros", f"{tensor.nnz:,}"), ("norm", f"{tensor.norm:.6g}")
    return [_shape(tensor.modes), *sizes, ("absent entries", tensor.absent)]


def model_headlines(model: ModelData) -> Facts:
    rank = _TIMES.join(map(str, model.metrics.get("ranks", [len(model.component_ids)])))
    scores = {name: model.metrics.get(name) for name in _HEADLINES}
    rounded = {name: f"{score:.4g}" if isinstance(score, float) else score for name, score in scores.items()}
    told = {"explains": None if model.kind.is_analysis else explained(model.metrics)}
    refits = [("refitted", change) for change in changes(model.metrics)]
    return [_shape(model.modes), ("rank", rank), *_tidy([*_settings(told | rounded), *refits])]


def _rank_choice(choice: Mapping[str, Any] | None) -> Iterator[tuple[str, str]]:
    if not choice:
        return
    yield "why", choice["reason"]
    for row in choice["ranks"]:
        fit = (
            f"{in_words(choice['score'])} {row[choice['score']]:.6g}, factor match {row['factor_match']:.2f}"
        )
        verdict = "chosen" if row["recommended"] else row["fault"]
        yield f"rank {row['rank']}", f"{fit}; {verdict}" if verdict else fit


def model_facts(model: ModelData) -> dict[str, Facts]:
    fitted = model.input
    coverage = (
        (name, f"{seen['documents']:,} document(s); the model knows {seen['known_share']:.1%} of their words")
        for name, seen in model.metrics.get("languages", {}).items()
    )
    sides = ((side["mode"], _words(side | {"mode": None})) for side in model.metrics.get("sides", ()))
    numbers = {name: value for name, value in model.metrics.items() if isinstance(value, int | float | str)}
    result = {"nonzeros": fitted.nnz} | numbers | {"best_start": None} | model.metrics.get("scores", {})
    return {
        "Languages": _tidy(coverage),
        **data_facts(model.modes, fitted.recipe, fitted.summary),
        "Term weighting": _tidy(_settings(fitted.weighting["scheme"] if fitted.weighting else {})),
        "Side matrices": _tidy(sides),
        "Choice of the rank": _tidy(_rank_choice(model.metrics.get("rank_choice"))),
        "Options of the fit": _tidy(_settings(model.options)),
        "Result of the fit": _tidy(_settings(result)),
    }

"""A fit command, from its tensor to a model, which is resumable if it has an output."""

import json
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import xxhash

from tensormill.analysis.summaries.base import summary_of
from tensormill.api.arrays.from_arrays import from_array
from tensormill.api.arrays.from_slices import stacked_for
from tensormill.api.model import Model
from tensormill.api.opening import as_model, committed_model, opened
from tensormill.api.provenance import made_from
from tensormill.api.results import Result
from tensormill.api.tensor import Tensor, as_tensor
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.session import session
from tensormill.engine.fitting.loop import ResizedError
from tensormill.engine.fitting.workspace import Workspace, resumable, workspace
from tensormill.models.shared.rank_search import SEARCHED_RANK, Listing, choose_rank
from tensormill.models.shared.rank_trials import trials_of
from tensormill.models.shared.solver import Solver, solver_of
from tensormill.models.shared.warm_start import warm_start
from tensormill.recipes.encoder import EncoderName, encoder_named
from tensormill.recipes.term_weights import Scheme
from tensormill.recipes.weighting import Weighted, scheme_for, term_mode, weighted
from tensormill.spec.errors import InputError, redact
from tensormill.spec.kinds import Kind
from tensormill.spec.options.base import IsTensor, marked, named_tensors, recorded
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.svd import SvdOptions
from tensormill.store.arrays import StoredArray, checksum
from tensormill.store.generations import check_writable
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData, commit_model, has_term_rows, is_parallel
from tensormill.store.recipe import ModelInput, Weighting
from tensormill.store.tensors import TensorData


class Plan(Result, kind="plan"):
    """What a fit would need. Its other keys depend on the kind of model."""

    shape: list[int]
    nnz: int
    memory_bytes: int
    memory_limit_bytes: int


def fit(kind: Kind, source: Any, output: PathLike | None, options: FitOptions) -> Model | Plan:
    if output is not None:
        check_writable(Location.of(output), "model", overwrite=options.overwrite or options.dry_run)
    source = to_be_fitted(kind, source, options)
    tensor = chosen_part(stacked_for(kind, source), options)
    options = _with_tensors(options)
    scheme_for(tensor, options)  # It refuses a weighting that cannot be, before any worker starts.
    solver = solver_of(kind)
    solver.check(tensor, options.at_rank(1) if options.chooses_rank else options)
    if options.dry_run:
        if options.chooses_rank:
            options = options.at_rank(min(SEARCHED_RANK, trials_of(kind).highest_rank(tensor, options)))
        with session(options) as executor:
            options = options.model_copy(update=solver.defaults(tensor, options, None, executor))
            prepared, _ = _prepared(solver, tensor, scheme_for(tensor, options), options, executor)
            return Plan(**solver.plan(prepared, options, executor))
    tensor = replace(tensor, modes=tuple(mode.detached() for mode in tensor.modes))
    start = None if options.init is None else as_model(options.init).data
    if start and start.kind != kind and (start.kind.why_no_start or not kind.starts_from_others):
        usual = f"a {kind.name} fit starts only from a {kind.name} model, not from {start.kind.name}"
        raise InputError(start.kind.why_no_start or usual)
    marks = made_from(Tensor(tensor), options)
    if output is None:
        with workspace(options) as work:
            return Model(replace(_fit(kind, tensor, options, work, start), made_from=marks))
    with resumable(options, Location.of(output), _key(kind, tensor, options, start)) as work:
        assert work.draft
        work.draft.made_from.append(marks)
        commit_model(work.draft, fitted := _fit(kind, tensor, options, work, start))
    return committed_model(work.draft, fitted)


def chosen_part(source: Any, options: FitOptions) -> TensorData:
    """Return what `where` and `sum` leave of the source."""
    if len((part := as_tensor(source).narrowed(options)).modes) < 2:
        raise InputError(f"a fit needs two or more modes, and only {part.modes[0]} is left")
    return part.data_on(options)


def _with_tensors(options: FitOptions) -> FitOptions:
    """Return the options with each store or array that they name as a `Tensor`."""
    tensors = {}
    for name in marked(type(options), IsTensor):
        if (value := getattr(options, name)) is not None:
            tensors[name] = tuple(map(as_tensor, value)) if isinstance(value, tuple) else as_tensor(value)
    return options.model_copy(update=tensors)


def to_be_fitted(kind: Kind, source: Any, options: Any) -> Any:
    """Return the source, or the time factors of a model that is given where series are wanted."""
    if kind.fits_time_factors and isinstance(source := opened(source), Model):
        return _time_factors(source.data, options.time)
    return source


def _time_factors(model: ModelData, time: str | None) -> Tensor:
    """Return a model's component x time matrix, labelled by the components' ids."""
    from tensormill.recipes.time_axis import time_mode

    at, summary = time_mode(model.modes, time), summary_of(model)
    factor = np.concatenate([chunk for _, chunk in summary.loadings(at)])
    tensor = from_array(factor.T, ["component", "time"], [summary.columns(at).ids.tolist(), None], "zero")
    return Tensor(replace(tensor, modes=(tensor.modes[0], model.modes[at]), made_from=model.made_from))


def _prepared(
    solver: Solver[Any], tensor: TensorData, scheme: Scheme | None, options: FitOptions, executor: Executor
) -> tuple[TensorData, Weighted | None]:
    """Return what is fitted. Terms are weighted after the solver `cut`s slices, and before it `prepare`s."""
    tensor = solver.cut(tensor, options, executor)
    weighting = weighted(tensor, scheme, executor, weighs_numerals=solver.weighs_numerals) if scheme else None
    return solver.prepare(weighting.tensor if weighting else tensor, options, executor), weighting


def rank_choice(
    kind: Kind,
    tensor: TensorData,
    options: FitOptions,
    work: Workspace,
    start: ModelData | None = None,
    listing: Listing | None = None,
) -> dict[str, Any]:
    """Return what `choose_rank` does, for the tensor as a fit with these options would see it."""
    solver, options = solver_of(kind), options.at_rank(1)
    options = options.model_copy(update=solver.defaults(tensor, options, start, work.executor))
    prepared, _ = _prepared(solver, tensor, scheme_for(tensor, options), options, work.executor)
    return choose_rank(trials_of(kind), prepared, options, work, listing)


def _fit(
    kind: Kind, tensor: TensorData, options: FitOptions, work: Workspace, start: ModelData | None
) -> ModelData:
    """Return the model, at the rank that is given or else chosen."""
    work.executor.grow_for(tensor.nnz)
    if not options.chooses_rank:
        return fit_in(solver_of(kind), tensor, options, work, start)
    choice = rank_choice(kind, tensor, options, work, start)
    rank = choice["recommended"] or choice["ranks"][0]["rank"]
    work = replace(work, checkpoints=work.checkpoints and work.checkpoints.beside(f"rank-{rank}"))
    fitted = fit_in(solver_of(kind), tensor, options.at_rank(rank), work, start)
    fitted.metrics["rank_choice"] = choice
    if not choice["recommended"]:
        fitted.warnings.append(f"no rank stood out from noise, so the lowest, {rank}, was fitted")
    return fitted


def fit_in(
    solver: Solver[Any], tensor: TensorData, options: FitOptions, work: Workspace, start: ModelData | None
) -> ModelData:
    defaults = solver.defaults(tensor, options, start, work.executor)
    options = options.model_copy(update=defaults)
    scheme = scheme_for(tensor, options)
    prepared, weighting = _prepared(solver, tensor, scheme, options, work.executor)
    encoder = _encoder(tensor, prepared, options)
    init = None if start is None else warm_start(start, prepared)
    fitted: ModelData | None = None
    while fitted is None:
        with suppress(ResizedError):
            fitted = solver.fit(prepared, options, work, init)
    if defaults:
        fitted.metrics["defaults"] = defaults
    if options.tol != 0 and not fitted.metrics.get("converged", True):
        fitted.warnings.append(f"the fit was still changing after max_iter, {options.max_iter} sweeps")
    place = redact(str(origin.root.resolved)) if (origin := tensor.whole.origin) else None
    described = ModelInput(tensor.fingerprint, tensor.nnz, tensor.norm, tensor.recipe, tensor.summary, place)
    if selection := tensor.selection:
        described = replace(
            described, selected_from=tensor.whole.fingerprint, selection=list(selection.steps)
        )
    if scheme and weighting:
        terms = weighting.tensor.modes[term_mode(weighting.tensor.modes)]
        described = replace(described, weighting=Weighting(mode=terms.name, scheme=scheme._asdict()))
        fitted = replace(fitted, arrays=fitted.arrays | {"term_weights": weighting.term_weights})
    fitted = replace(fitted, options=recorded(options) | {"init": init is not None}, input=described)
    folder = work.draft.folder if work.draft else None
    if tensor.recipe.text is not None and has_term_rows(fitted):
        # Arrow and SciPy would add a tenth of a second to every other fit.
        from tensormill.analysis.retrieval.build_index import indexed

        counts = _prepared(solver, tensor, None, options, work.executor)[0] if weighting else prepared
        texts = tensor.selected_contents()
        fitted = indexed(fitted, counts, prepared, texts, encoder, work.draft, work.executor)
    elif fitted.kind.has_topics:  # `match` compares documents by their raw counts too.
        from tensormill.analysis.retrieval.build_index import copied
        from tensormill.models.topics.corpus import as_counts

        counts = as_counts(tensor, work.executor, may_be_fractions=True)
        fitted = replace(fitted, postings=copied(counts, folder, work.executor))
    fitted = solver.finish(fitted, tensor, work.executor)
    if is_parallel(fitted):
        from tensormill.analysis.retrieval.language_space import with_whitening

        fitted = with_whitening(fitted, tensor, work.executor)
    return fitted


def _encoder(tensor: TensorData, prepared: TensorData, options: FitOptions) -> EncoderName | None:
    """Load any encoder before the fit, so that a wrong name costs no time."""
    if not (isinstance(options, SvdOptions) and options.encoder):
        return None
    if prepared.modes[0].name != "term" or not tensor.selected_contents():
        raise InputError(
            "an encoder needs a term x document tensor that has its text: ingest with this version, "
            "and without --no-keep-text or --parallel"
        )
    return encoder_named(options.encoder)


def _key(kind: Kind, tensor: TensorData, options: FitOptions, init: ModelData | None) -> str:
    """Return a hash that changes with anything that could change the numbers of the fit."""
    sides = [side.data for side in named_tensors(options)]
    start: list[Any] = [side.fingerprint for side in sides]
    modes, arrays = [mode for side in sides for mode in side.modes], []
    if init:
        start.append(init.input.fingerprint)
        modes += init.modes
        arrays += [init.arrays["weights"], *init.factors]
    if modes:  # Their rows are matched with the tensor's by label.
        modes += tensor.modes
        start.append([(mode.name, mode.first_label) for mode in modes])
    for array in (*arrays, *(mode.labels for mode in modes if mode.labels is not None)):
        start.append(array.record.checksums if isinstance(array, StoredArray) else checksum(array))
    code = version("tensormill"), kind.command, solver_of(kind).revision
    facts = [*code, recorded(options), tensor.fingerprint, tensor.recipe.stored, start]
    return xxhash.xxh3_128_hexdigest(json.dumps(facts).encode())

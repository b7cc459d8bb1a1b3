"""An ingest command, from its paths or frames to a committed store, or to a tensor in memory."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.api.opening import committed_tensor, open_store
from tensormill.api.provenance import input_marks, stored_marks
from tensormill.api.tensor import Tensor
from tensormill.api.working import placed, working
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.execution.session import session
from tensormill.ingest.assembly import build
from tensormill.ingest.assembly.resuming import journalling, resume_key
from tensormill.ingest.io.watching import watching
from tensormill.spec.errors import InputError
from tensormill.spec.frames import GivenFrame, is_frame
from tensormill.spec.options.base import in_place_of_inputs
from tensormill.spec.options.ingest import IngestOptions, ReaderOptions, SourceOptions, recipe_of
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.options.text import TextOptions
from tensormill.spec.registry import Command
from tensormill.store.arrays import METADATA, loaded
from tensormill.store.file_marks import file_marks
from tensormill.store.generations import Draft, Generation, drafting
from tensormill.store.input_files import find_files
from tensormill.store.lists import Lists
from tensormill.store.location import Location, PathLike
from tensormill.store.messages import MessageIndex
from tensormill.store.ownership import is_marked
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import MemoryPartition, TensorData

_WATCHED_FILES = 1000


def ingest(command: Command, paths: Any, output: PathLike | None, options: ReaderOptions) -> Tensor:
    root = None if output is None else Location.of(output)
    is_many = isinstance(paths, Iterable) and not (isinstance(paths, str | bytes | Tensor) or is_frame(paths))
    paths = list(paths) if is_many else [paths]
    recipe = Recipe.parse({"reader": command.name.removeprefix("ingest "), **recipe_of(options)})
    if root is not None and isinstance(options, MailOptions) and len(paths) == 1 and _is_store(paths[0]):
        return _derived(messages_for(paths[0], options), root, options, recipe)
    if command.takes_frames:
        paths = [GivenFrame(path) if is_frame(path) else path for path in paths]
    needs_none = any(getattr(options, name) for name in in_place_of_inputs(command.options))
    files = [] if needs_none and not paths else find_files(paths, outside=root, of=command.file_kind)
    appends = isinstance(options, SourceOptions) and options.append
    if root is None:
        if appends:
            raise InputError("append needs an output: the store to add to")
        with working(placed(options, paths), None) as (executor, folder):
            draft = Draft.of_working_tensor(folder)
            _read(command, paths, files, options, recipe, draft, executor)
            return Tensor(_in_memory(committed_tensor(draft).data, _marks(files, options), executor))
    key = resume_key(command.name, files, options)
    # The session ends first, so that no task is still writing when a failed draft is removed.
    with (
        drafting(root, "tensor", overwrite=options.overwrite or appends, key=key) as draft,
        journalling(draft, key) as resumed,
        session(options) as executor,
    ):
        draft.made_from.append(_marks(files, options))
        if appends and draft.number > 1:
            draft.made_from.append(stored_marks(Generation.open(root)))
        executor.check_sees([draft.folder / METADATA])
        _read(command, paths, files, options, recipe, draft, executor)
    tensor = committed_tensor(draft)
    return _with_note(tensor, dict(resumed)) if resumed else tensor


def _is_store(source: Any) -> bool:
    return isinstance(source, Tensor) or ((place := Location.of(source)).is_folder and is_marked(place))


def messages_for(source: Tensor | PathLike, options: MailOptions) -> TensorData:
    """Return the tensor of messages from which that of the `options` can be made, or say why it cannot."""
    subject = source if isinstance(source, Tensor) else open_store(source)
    if not isinstance(subject, Tensor):
        raise InputError(f"{source} is a model, where mailboxes or a tensor of messages are needed")
    if subject.selection.steps or not (origin := subject.data.origin):
        raise InputError("a graph or terms are made from a whole, stored tensor of messages")
    options.check_derivable(origin.root, subject.data.recipe.stored)
    if not origin.description["sources"] or MessageIndex.of(subject.data).traits is None:
        raise InputError(
            f"{origin.root} lacks what another tensor needs, since an earlier version made it or it was "
            "saved without its index; ingest its mailboxes again"
        )
    return subject.data


def _derived(source: TensorData, root: Location, options: MailOptions, recipe: Recipe) -> Tensor:
    from tensormill.ingest.readers.mail.deriving import derive

    assert source.origin
    if root.holds(source.origin.root):
        raise InputError(f"the input {source.origin.root} is the output; choose another output")
    with drafting(root, "tensor", overwrite=options.overwrite) as draft, session(options) as executor:
        draft.made_from.append(stored_marks(source.origin))
        executor.check_sees([draft.folder / METADATA, source.origin.manifest])
        derive(source, options, recipe, draft, executor)
    return committed_tensor(draft)


def _marks(files: list[Location], options: ReaderOptions) -> np.ndarray:
    return np.concatenate([file_marks(map(str, files)), input_marks(options)])


def _read(
    command: Command,
    paths: list[Any],
    files: list[Location],
    options: ReaderOptions,
    recipe: Recipe,
    draft: Draft,
    executor: Executor,
) -> None:
    if isinstance(options, IngestOptions):
        build.ingest(command.load(), files, options, recipe, draft, executor)
    else:
        # The order of files that arrive later depends on the folders that these were found in.
        named = {"paths": paths} if isinstance(options, TextOptions | MailOptions) else {}
        # So many files are documents or messages, each of which is read in one piece.
        with watching(files if len(files) <= _WATCHED_FILES else []) as draft.last_check:
            command.load()(files, options, recipe, draft, executor, **named)


def _in_memory(tensor: TensorData, marks: np.ndarray, executor: Executor) -> TensorData:
    """Return the tensor with no tie to the store that it is in."""
    entries = executor.over(tensor.partitions, identity).results("loading")
    partitions = [
        MemoryPartition(held, part.measure) for held, part in zip(entries, tensor.partitions, strict=True)
    ]
    modes = tuple(mode.detached(loaded) for mode in tensor.modes)
    contents = tensor.contents and tensor.contents.detached(Lists.loaded)
    return replace(
        tensor, modes=modes, partitions=partitions, origin=None, made_from=marks, contents=contents
    )


def _with_note(tensor: Tensor, resumed: dict[str, int]) -> Tensor:
    """Return the tensor with a summary that tells of the resumption. The store is that of an unbroken run."""
    tasks = ", ".join(f"{count:,} of {stage}" for stage, count in resumed.items())
    remarks = [
        *tensor.summary.get("remarks", []),
        f"resumed an earlier run, whose finished tasks were kept: {tasks}",
    ]
    return Tensor(replace(tensor.data, summary=tensor.summary | {"resumed": resumed, "remarks": remarks}))

"""`ingest tns`: FROSTT's format, one nonzero a line, with a label map per mode."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import AFRESH, Inputs, copies_in
from tensormill.ingest.append.lineage import place_of
from tensormill.ingest.assembly.scanning import RawMode, Scan, Source, scan
from tensormill.ingest.errors import TooFewFieldsError
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.dialects import Dialect, Sample, by_position
from tensormill.ingest.formats.indexed import IndexedRows, check_length
from tensormill.ingest.io.exchange import LABEL_TYPES, Shelf, post
from tensormill.ingest.io.files import name_parts, original, rereadable, stem_and_extension
from tensormill.ingest.io.map_files import MAP_NAME, maps_in
from tensormill.ingest.io.memory import limit_tasks
from tensormill.ingest.io.text_files import TextFile
from tensormill.recipes.columns import from_strings, to_dictionary
from tensormill.spec.errors import InputError
from tensormill.spec.modes import MAX_ORDER
from tensormill.spec.options.ingest import TnsOptions
from tensormill.store.file_marks import file_marks
from tensormill.store.generations import Draft
from tensormill.store.input_files import find_files
from tensormill.store.location import Location
from tensormill.store.sources import Piece


class _LabelMap(NamedTuple):
    labels: Shelf
    first_gap: int | None
    """The first row whose line is empty."""


def read(inputs: Inputs, options: TnsOptions, draft: Draft, executor: Executor) -> Scan:
    files, earlier = list(inputs.files.values()), inputs.earlier
    calls = [(file, options.encoding, copies_in(draft) / f"text-{at}") for at, file in inputs.files.items()]
    opened = dict(zip(inputs.files, executor.map_brief(_open, calls, "opening"), strict=True))
    widths = {len(dialect.columns): str(source.file) for source, dialect in opened.values() if dialect}
    for source in inputs.sources:
        if earlier and source.change == "kept" and source.record.rows:
            widths[len(earlier.codes) + 1] = source.record.name
    if not widths:
        raise InputError(f"no entries: {', '.join(map(str, files[:3]))} is empty")
    if len(widths) > 1:
        orders = ", ".join(f"{file} has {width - 1} modes" for width, file in widths.items())
        raise InputError(f"the files differ: {orders}")
    order = next(iter(widths)) - 1
    if order > MAX_ORDER:
        raise InputError(f"{files[0]}, line 1: {order} modes; at most {MAX_ORDER} are supported")
    maps = _maps(inputs, options, order)
    draft.made_from.append(file_marks(map(str, maps.values())))
    if earlier and options.find_labels and (lost := set(earlier.mapped) - maps.keys()):
        raise InputError(
            f"mode {min(lost) + 1} had a label map, and none is found now: pass --labels or --no-find-labels"
        )
    for number in inputs.files:
        source = inputs.sources[number]
        if source.change == "kept" and any(reason.startswith("index is") for reason in source.record.skipped):
            inputs.read_again(number, "the range of its indices may have changed")
    limit_tasks(executor, order)  # Maps are read before any row.
    label_maps = {
        at: _read_map(file, options.encoding, draft.scratch / f"map-{at}", executor)
        for at, file in maps.items()
    }
    modes = _modes(maps, label_maps, options, order)

    def attempt(base: int | None, hint: str = "") -> Scan:
        lengths, has_gaps = [mode.length for mode in modes], options.absent == "unobserved"
        convert = IndexedRows(lengths, base, options.decimal, has_gaps, hint)
        sources = {number: replace(source, convert=convert) for number, (source, _) in opened.items()}
        return scan(inputs, sources, modes, draft.folder, executor, lenient=options.skip_bad_rows)

    result, base = attempt(options.index_base), options.index_base
    if base is None:
        base = min(1, int(result.extent(range(order)).indices[0]))
        if base == 0 and any(result.extent([at]).indices[-1] == mode.length for at, mode in enumerate(modes)):
            base = _likelier_base(result, executor)
            hint = f"most indices fit a count from {base}; if that is wrong, pass --index-base"
            result = attempt(base, hint)
    for at, mode in enumerate(modes):
        indices = result.extent([at]).indices.astype(np.int64) - base
        if indices[0] < 0 or (mode.length and indices[-1] >= mode.length):
            raise InputError(f"an earlier source has indices outside {mode.name} as it is now: {AFRESH}")
    for at, file in maps.items():
        # In a map with labels to spare, an empty line may be a stray that shifts every label after it.
        labels, gap = label_maps[at]
        if gap is not None and not options.shape and result.extent([at]).indices[-1] + 1 - base < len(labels):
            raise InputError(f"{file}, line {gap + 1}: no label; remove the line, or confirm it with --shape")
    result.index_base, result.absent = base, options.absent or "zero"
    if base == 0:
        result.remarks.append("indices count from 0")
    result.remarks += [f"labels of {modes[at].name} are from {file}" for at, file in maps.items()]
    return result


def _likelier_base(found: Scan, executor: Executor) -> int:
    """Return the base that makes fewer rows bad, where one index is 0 and another its mode's length."""
    lengths = [mode.length for mode in found.modes]
    misfits = sum(executor.map(_misfits, [(piece, lengths) for piece in found.pieces], "checking indices"))
    from_zero, from_one = np.asarray(misfits).tolist()
    return int(from_one <= from_zero)


def _misfits(piece: Piece, lengths: list[int | None]) -> np.ndarray:
    """Count the rows and the indices that are out of range, if indices begin at 0 and if at 1."""
    codes = np.array(piece.load(labels=False).codes)
    ends = np.array([length or -1 for length in lengths])[:, np.newaxis]
    return np.array([[outside.any(axis=0).sum(), outside.sum()] for outside in (codes == ends, codes == 0)])


def _open(file: Location, encoding: str, spare: Location) -> tuple[Source, Dialect | None]:
    text, unset = TextFile.prepare(file, encoding, spare), IndexedRows([], None)
    if (sample := Sample(text)).is_empty:
        return Source(file, [], unset, [f"{file} is empty"]), None
    try:
        dialect, rows = by_position(sample, 3)
    except TooFewFieldsError:
        raise InputError(
            f"{file}: no row has two indices and a value; `ingest table --modes 1,2` counts a list of pairs"
        ) from None
    if dialect.width > 3 and not any(row.fields[-1] for row in rows):  # Every line ends with a separator.
        dialect = replace(dialect, columns={str(at + 1): at for at in range(dialect.width - 1)})
    parts = delimited_parts(text, dialect, dict.fromkeys(dialect.columns, (pa.int64(),)))
    return Source(file, parts, unset, dialect.remarks(file)), dialect


def _maps(inputs: Inputs, options: TnsOptions, order: int) -> dict[int, Location]:
    if options.labels:
        given = [file for pattern in options.labels for file in find_files([pattern])]
    else:
        given = _maps_beside(inputs, options.withdraw) if options.find_labels else []
    numbers = [MAP_NAME.fullmatch(name_parts(file)[0]) for file in given]
    if all(numbers):
        maps = {int(match["mode"]) - 1: file for match, file in zip(numbers, given, strict=True) if match}
        if len(maps) == len(given) and max(maps, default=0) < order:
            return maps
    if len(given) != order or not options.labels:
        hint = "" if options.labels else "; pass --no-find-labels if they belong to another tensor"
        listed = ", ".join(map(str, given))
        raise InputError(f"{len(given)} label maps do not fit {order} modes: {listed}{hint}")
    return dict(enumerate(given))


def _maps_beside(inputs: Inputs, withdrawn: Sequence[str]) -> list[Location]:
    files, names = list(inputs.files.values()), [source.record.name for source in inputs.sources]
    first = inputs.files.get(0) or place_of(names[0], files) or files[0]
    names += [*inputs.withdrawn, *withdrawn]  # They may still lie there, and are no other tensor.
    return maps_in(original(first).parent, [stem_and_extension(name)[0] for name in names])


def _modes(
    maps: dict[int, Location], read: dict[int, _LabelMap], options: TnsOptions, order: int
) -> list[RawMode]:
    for option, given in (("modes", options.modes), ("shape", options.shape)):
        if given and len(given) != order:
            raise InputError(f"{option} has {len(given)} items, but the tensor has {order} modes")
    modes: list[RawMode] = []
    for at in range(order):
        name, labels, length = f"mode{at + 1}", None, options.shape[at] if options.shape else None
        if at in maps:
            labels = read[at].labels
            if length not in (None, len(labels)):
                raise InputError(f"{maps[at]} has {len(labels):,} labels, but shape says {length:,}")
            match = MAP_NAME.fullmatch(name_parts(maps[at])[0])
            if match and match["name"]:
                taken = any(mode.name == match["name"] for mode in modes)
                name = f"{match['name']}{at + 1}" if taken else match["name"]
            length = len(labels)
        check_length(length or 1, "the shape")
        name = options.modes[at] if options.modes else name
        modes.append(RawMode(name, "index", str(at + 1), None, length, labels))
    return modes


def _read_map(file: Location, encoding: str, scratch: Location, executor: Executor) -> _LabelMap:
    """Read a map with one label a line, in ranges."""
    text = TextFile.prepare(rereadable(file, scratch / "pipe"), encoding, scratch / "text")
    executor.check_sees([text.plain])
    calls = [(text, *span, scratch / "parts", number) for number, span in enumerate(text.ranges(text.start))]
    parts = executor.map(_read_range, calls, "reading labels")
    while parts and not parts[-1].filled:
        parts.pop()
    if not parts:
        raise InputError(f"the label map {file} is empty")
    counts = [*(part.lines for part in parts[:-1]), parts[-1].filled]
    labels = Shelf.of(scratch / "parts", LABEL_TYPES, [part.bounds for part in parts], counts)
    gaps = (int(labels.firsts[at]) + part.solid for at, part in enumerate(parts) if part.solid < counts[at])
    return _LabelMap(labels, next(gaps, None))


class _Range(NamedTuple):
    bounds: np.ndarray
    lines: int
    solid: int
    """Lines before the first empty one."""
    filled: int
    """Lines up to the last that is not empty."""


def _read_range(text: TextFile, start: int, end: int, folder: Location, number: int) -> _Range:
    content = normalize("NFC", text.text(start, end))
    lines = re.sub(r"\r\n?", "\n", content).removesuffix("\n").split("\n")
    labels = to_dictionary(from_strings(map(str.strip, lines)))
    lengths = np.diff(labels.offsets)
    solid, filled = np.append(lengths, 0).argmin(), np.flatnonzero(lengths).max(initial=-1) + 1
    return _Range(post(folder, number, [labels]), len(lines), int(solid), int(filled))

"""`ingest matrix`: a wide labelled table, Matrix Market or SciPy's .npz."""

from dataclasses import replace

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import Inputs, copies_in
from tensormill.ingest.assembly.scanning import RawMode, Scan, Source, scan
from tensormill.ingest.formats.detection import table_text
from tensormill.ingest.formats.indexed import BAD_CELL, BLANK_CELL, check_length
from tensormill.ingest.io.files import name_parts
from tensormill.ingest.readers.matrix_market import is_matrix_market, open_matrix_market
from tensormill.ingest.readers.npz import open_npz
from tensormill.ingest.readers.wide_table import open_wide_frame, open_wide_table, refuse_repeated_rows
from tensormill.spec.errors import InputError
from tensormill.spec.frames import GivenFrame
from tensormill.spec.options.ingest import MatrixOptions
from tensormill.store.generations import Draft
from tensormill.store.input_files import FrameFile
from tensormill.store.location import Location


def read(inputs: Inputs, options: MatrixOptions, draft: Draft, executor: Executor) -> Scan:
    files = inputs.files
    if len(files) != 1:
        raise InputError(f"a matrix is read from one file, not {len(files)}")
    spare, base, promised = copies_in(draft) / "text", 1, None
    if isinstance(files[0], FrameFile):
        source, modes = open_wide_frame(files[0], options, spare, executor)
    elif isinstance(options.metadata, GivenFrame):  # Only the caller has it.
        source, modes, base, promised = _open(files[0], options, spare)
    else:
        ((source, modes, base, promised),) = executor.map(_open, [(files[0], options, spare)], "opening")
    for length in (mode.length for mode in modes if mode.length is not None):
        check_length(length, files[0])
    modes = [
        replace(mode, name=name, column=str(at + 1))
        for at, (mode, name) in enumerate(zip(modes, options.modes, strict=True))
    ]
    result = scan(inputs, {0: source}, modes, draft.folder, executor, lenient=options.skip_bad_rows)
    if modes[0].kind == "listed":
        executor.map(refuse_repeated_rows, [(source, result.pieces)], "checking labels")
    mirrored = result.notes[0].mirrored
    found = result.rows - mirrored - result.skipped["comment"] - result.skipped["empty row"]
    if promised is not None and found != promised:
        raise InputError(f"{files[0]} says that it has {promised:,} entries, but has {found:,}")
    result.index_base = base
    unknown = result.skipped[BLANK_CELL] + result.skipped[BAD_CELL]
    result.absent = options.absent or ("unobserved" if unknown else "zero")
    if mirrored:
        result.remarks.append(f"{mirrored:,} of the entries read are mirror images")
    return result


def _open(
    file: Location, options: MatrixOptions, spare: Location
) -> tuple[Source, list[RawMode], int, int | None]:
    """Return the source, its two modes, the base of its indices, and how many entries it claims to have."""
    if options.metadata and name_parts(file)[1] in ("npz", "mtx"):
        raise InputError(f"metadata describes the rows of a wide table, which {file} is not")
    has_gaps = options.absent == "unobserved"
    if name_parts(file)[1] == "npz":
        source, shape = open_npz(file, has_gaps)
        return source, [RawMode("", "index", length=length) for length in shape], 0, None
    text = table_text(file, options.encoding, spare, options.sheet)
    if is_matrix_market(text):
        source, shape, promised = open_matrix_market(file, text, options.decimal, has_gaps)
        return source, [RawMode("", "index", length=length) for length in shape], 1, promised
    if name_parts(file)[1] == "mtx":
        raise InputError(f"{file}, line 1: a Matrix Market file begins with %%MatrixMarket")
    return *open_wide_table(file, text, options, spare.parent / "metadata"), 1, None

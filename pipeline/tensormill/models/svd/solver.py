"""The truncated singular value decomposition, of a matrix or of a tensor's unfolding.

    minimise  |X - U diag(sigma) V'|^2,  where U and V have orthonormal columns

Lanczos finds the vectors of the shorter side. One product gives the other side's, and one more takes those
back, which leaves exact zeros for empty rows. So the longer side's vectors are held only at the end.
"""

import numpy as np

from tensormill.engine.arrays.bases import Basis
from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import small
from tensormill.engine.execution.resources import return_freed_memory
from tensormill.engine.fitting.loop import Outcome, iterate
from tensormill.engine.fitting.state import gather, nodes_of
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.kruskal import in_order
from tensormill.models.shared.least_squares import error_metrics
from tensormill.models.shared.solver import Aligned, Solver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.models.svd.lanczos import Lanczos, short_mode
from tensormill.models.svd.safeguards import Sizes, rounding
from tensormill.recipes.unfolding import as_matrix
from tensormill.spec.errors import InputError
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.svd import SvdOptions
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData


def _scaled_left_vectors(matrix: np.ndarray) -> np.ndarray:
    left, values, _ = np.linalg.svd(matrix)
    return np.asarray(left * values)


def triplets(x: Blocks, blocks: list[Panels], executor: Executor) -> tuple[np.ndarray, list[Panels]]:
    """Return the scaled matrix's singular values, and U and V. This empties `blocks`, Lanczos's answer."""
    short = short_mode(x)
    was_locked, rank = len(blocks) > 1, sum(block.width for block in blocks)
    return_freed_memory()  # The basis has gone, and the largest arrays of the fit come next.
    long = x.times(Basis(blocks).times(np.eye(rank)) if was_locked else blocks[0], 1 - short)
    blocks.clear()
    if was_locked:  # Vectors of different rounds are coupled, within the tolerance.
        basis, triangle = long.qr()
        long = basis @ small(_scaled_left_vectors, triangle)
    executor.compute(long.parts, "result")  # The short side's vectors can then go before `back` comes.
    back = x.times(long, short)
    squares = executor.fetch(long.column_dots(long), back.column_dots(back), keep=long.parts + back.parts)
    norms = np.sqrt(squares)
    is_live = norms[0] > rounding(long.axis.dtype) * norms[0].max()
    values = norms[1] * reciprocal(norms[0]) * is_live
    factors, norms = ([long, back], norms) if short else ([back, long], norms[::-1])
    return in_order(factors, norms, values, executor, spent=True)[1:]


def decompose(
    x: Blocks, options: FitOptions, work: Workspace, init: WarmStart | None
) -> tuple[np.ndarray, list[Panels], Outcome]:
    """Return the singular values, U and V, and the course of the iteration."""
    return_freed_memory()  # Sorting has left room for all the entries, which the basis would not reuse.
    outcome = iterate(Lanczos(x, options, work.executor, init), options, work)
    values, factors = triplets(x, outcome.results, work.executor)
    outcome.metrics |= error_metrics(np.square(values / x.norm).sum())
    return values / x.scale, factors, outcome


def rough_factors(x: Blocks, options: FitOptions, executor: Executor) -> list[Panels]:
    """Return U and V after one sweep, with no history or checkpoints, as a start for another model."""
    lanczos = Lanczos(x, options, executor)
    blocks = lanczos.answer(lanczos.step(lanczos.start(0), 0))
    executor.compute(nodes_of(blocks), "start")
    return triplets(x, blocks, executor)[1]


def rank_warnings(values: np.ndarray) -> list[str]:
    rank = np.count_nonzero(values)
    return [] if values.all() else [f"the matrix has rank {rank:,}, so the other components are zero"]


class SvdSolver(Solver[SvdOptions]):
    def prepare(self, tensor: TensorData, options: SvdOptions, executor: Executor) -> TensorData:
        return as_matrix(tensor, options.unfold, executor)

    def requirements(self, matrix: TensorData, options: FitOptions) -> Requirements:
        matrix.refuse_unobserved("an SVD")
        (short, long), rank, sizes = sorted(matrix.shape), options.rank, Sizes.of(options.rank)
        if rank > short:
            shape = " x ".join(f"{length:,}" for length in matrix.shape)
            raise InputError(f"a {shape} matrix has a rank of at most {short:,}")
        columns = sizes.basis + sizes.kept + 4 * sizes.block + (rank if options.starts > 1 else 0)
        iterating = columns / rank * short - long  # The engine adds the long side's product to this.
        copies = max(iterating, long + 3 * short) / (long + short)
        passes = (sizes.basis - sizes.kept) // sizes.block
        return Requirements(
            sizes.block, options.dtype, products_only=True, copies=copies, rank=rank, passes=passes
        )

    def fit(
        self, matrix: TensorData, options: SvdOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        x = lay_out(matrix, self.requirements(matrix, options), work)
        values, factors, outcome = decompose(x, options, work, init)
        ids, lineage = lineage_of(init, factors, work.executor)
        arrays, metrics = {"weights": values, "component_ids": ids}, outcome.metrics | lineage
        stored = work.deliver_factors(factors)
        return ModelData("svd", matrix.modes, stored, arrays, outcome.history, metrics, rank_warnings(values))

    def transform(
        self, model: ModelData, matrix: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        """Fold in new rows or columns: X V / sigma, or X'U / sigma."""
        matrix.refuse_unobserved("an SVD")
        values, new = model.arrays["weights"], [rows is None for rows in aligned].index(True)
        if not matrix.norm:
            return np.zeros((matrix.shape[new], len(values)))
        x, known = lay_out(matrix, Requirements(len(values)), work), aligned[1 - new]
        assert known is not None
        folded = x.times(x.axes[1 - new].from_array(known), new).scaled(reciprocal(values * x.scale))
        return np.array(gather(folded, work.executor))

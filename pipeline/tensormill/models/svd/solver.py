"""The truncated singular value decomposition, of a matrix or of a tensor's unfolding.

    minimise  |X - U diag(sigma) V'|^2,  where U and V have orthonormal columns

Lanczos finds the vectors of the shorter side. One product gives the other side's, and one more takes those
back, which leaves exact zeros for empty rows. A sweep reads the nonzeros twice per block of the basis. The
basis holds 2 x rank vectors of the shorter side, and the longer side is held only at the end.
"""

import numpy as np

from tensormill.engine.arrays.bases import Basis
from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import small
from tensormill.engine.execution.resources import return_freed_memory
from tensormill.engine.fitting.loop import DictState, Outcome, iterate_dicts
from tensormill.engine.fitting.state import gather, nodes_of
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.kruskal import in_order
from tensormill.models.shared.solver import Aligned, Solver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.models.svd.lanczos import ROUNDING, Lanczos, Sizes, short_mode
from tensormill.recipes.unfolding import as_matrix
from tensormill.spec.errors import InputError
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.svd import SvdOptions
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData


def _scaled_left_vectors(matrix: np.ndarray) -> np.ndarray:
    left, values, _ = np.linalg.svd(matrix)
    return np.asarray(left * values)


def triplets(x: Blocks, found: DictState, executor: Executor) -> tuple[np.ndarray, list[Panels]]:
    """The singular values of the scaled matrix, and U and V, from the results of `Lanczos`."""
    short, blocks = (
        short_mode(tuple(axis.length for axis in x.axes)),
        found.pop("locked") + found.pop("wanted"),
    )
    was_locked, rank = len(blocks) > 1, sum(block.width for block in blocks)
    return_freed_memory()  # The basis has gone, and the largest arrays of the fit come next.
    long = x.times(Basis(blocks).times(np.eye(rank)) if was_locked else blocks[0], 1 - short)
    del blocks
    if was_locked:  # Vectors of different rounds are coupled, within the tolerance.
        basis, triangle = long.qr()
        long = basis @ small(_scaled_left_vectors, triangle)
    back = x.times(long, short)
    squares = executor.fetch(long.column_dots(long), back.column_dots(back), keep=long.parts + back.parts)
    norms = np.sqrt(squares)
    is_live = norms[0] > ROUNDING * np.finfo(long.axis.dtype).eps * norms[0].max()
    values = norms[1] * reciprocal(norms[0]) * is_live
    factors, norms = ([long, back], norms) if short else ([back, long], norms[::-1])
    return in_order(factors, norms, values, executor)[1:]


def decompose(
    x: Blocks, options: FitOptions, work: Workspace, init: WarmStart | None
) -> tuple[np.ndarray, list[Panels], Outcome]:
    """The singular values, U and V, and the course of the iteration."""
    outcome = iterate_dicts(Lanczos(x, options, work.executor, init), options, work)
    values, factors = triplets(x, outcome.results, work.executor)
    unexplained = max(0.0, float(1 - np.square(values / x.norm).sum()))
    outcome.metrics |= {"objective": unexplained, "relative_error": unexplained**0.5}
    return values / x.scale, factors, outcome


def rough_factors(x: Blocks, options: FitOptions, executor: Executor) -> list[Panels]:
    """After one sweep, with no history or checkpoints: a start for another model."""
    lanczos = Lanczos(x, options, executor)
    state = lanczos.step(lanczos.start(0), 0)
    executor.compute(nodes_of(state), "start")
    return triplets(x, state, executor)[1]


def rank_warnings(values: np.ndarray) -> list[str]:
    rank = np.count_nonzero(values)
    return [f"the matrix has rank {rank:,}, so the other components are zero"] * bool(rank < len(values))


class SvdSolver(Solver[SvdOptions]):
    def prepare(self, tensor: TensorData, options: SvdOptions, executor: Executor) -> TensorData:
        return as_matrix(tensor, options.unfold, executor)

    def requirements(self, matrix: TensorData, options: FitOptions) -> Requirements:
        matrix.refuse_unobserved("an SVD")
        (short, long), rank, sizes = sorted(matrix.shape), options.rank, Sizes.of(options.rank)
        if rank > short:
            raise InputError(
                f"a {' x '.join(f'{own:,}' for own in matrix.shape)} matrix has a rank of at most {short:,}"
            )
        # The engine adds the long side's product to these.
        iterating = (
            sizes.basis + sizes.kept + 4 * sizes.block + rank * (options.starts > 1)
        ) / rank * short - long
        copies = max(iterating, long + 3 * short) / (long + short)
        passes = (sizes.basis - sizes.kept) // sizes.block
        return Requirements(
            sizes.block, options.dtype, products_only=True, copies=copies, rank=rank, passes=passes
        )

    def fit(
        self, matrix: TensorData, options: SvdOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        values, factors, outcome = decompose(
            lay_out(matrix, self.requirements(matrix, options), work), options, work, init
        )
        ids, lineage = lineage_of(init, factors, work.executor)
        return ModelData(
            "svd",
            matrix.modes,
            work.deliver_factors(factors),
            {"weights": values, "component_ids": ids},
            outcome.history,
            outcome.metrics | lineage,
            rank_warnings(values),
        )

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

"""Where a DEDICOM fit begins."""

from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.slice_blocks import SliceBlocks
from tensormill.engine.execution.graph import Node, small
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.kruskal import unit_columns
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.dedicom import DedicomOptions

_FOUNDERS = 4
_FOUNDERS_SHARE = 0.25


class Start(NamedTuple):
    roles: Panels
    flow: np.ndarray
    activity: Node | np.ndarray


def _odds(traffic: np.ndarray) -> np.ndarray:
    """Make busy rows likelier founders, but not so much that the same few found every role."""
    return np.asarray(np.sqrt(np.abs(traffic)))


def _founders(uniform: np.ndarray, odds: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return near 1 for a few rows, drawn by their odds, and near 0 for the rest. It needs no sort."""
    return np.asarray(uniform ** (totals / _FOUNDERS * reciprocal(odds)) * (odds > 0))


def _joined(contacts: np.ndarray, founders: np.ndarray) -> np.ndarray:
    return contacts + _FOUNDERS_SHARE * founders


def _where_active(roles: np.ndarray, traffic: np.ndarray) -> np.ndarray:
    return np.asarray(roles * (traffic > 0))


def _diagonals(scales: np.ndarray) -> np.ndarray:
    return np.asarray(scales[:, :, None] * np.eye(scales.shape[1]))


def _allowed(roles: Panels, options: DedicomOptions) -> Panels:
    return unit_columns(roles.map(np.abs) if options.nonnegative else roles)


def _from_roles(roles: Panels, x: SliceBlocks, options: DedicomOptions) -> Start:
    rank = options.rank
    return Start(_allowed(roles, options), np.zeros((rank, rank)), np.full((x.slices, rank), x.slices**-0.5))


def everyone(x: SliceBlocks, traffic: Panels, options: DedicomOptions, number: int) -> Start:
    """Begin with uniform random roles, which suit traffic that has no distinct groups."""
    uniform = x.axes[0].random(options.rank, (options.seed, number))
    return _from_roles(uniform.map(_where_active, traffic), x, options)


def neighbourhoods(x: SliceBlocks, options: DedicomOptions, number: int) -> Start:
    """Begin each role as a few random rows and their contacts.

    That finds quiet groups, which `everyone` seldom does: its columns all turn towards the busiest.
    """
    rank, seed = options.rank, (options.seed, number)
    # Unequal weights keep slices, and the two directions, from cancelling.
    weights = np.random.default_rng((*seed, 1)).uniform(0.5, 1.5, (2, x.slices, rank))
    spread = [small(_diagonals, direction) for direction in weights]
    uniform = x.axes[0].random(rank, seed)
    odds = x.mixed(uniform.map(np.ones_like), spread).map(_odds)
    founders = unit_columns(uniform.map(_founders, odds, odds.total(np.sum, 0, np.float64)))
    roles = unit_columns(x.mixed(founders, spread)).map(_joined, founders)
    return _from_roles(roles, x, options)


def _activity(panel: np.ndarray, rank: int, nonnegative: bool) -> np.ndarray:
    return np.array(np.abs(panel[:, :rank]) if nonnegative else panel[:, :rank], np.float64)


def continued(init: WarmStart, fresh: Start, x: SliceBlocks, options: DedicomOptions) -> Start:
    """Begin with the heaviest roles of an earlier model, and for any more those of `fresh`."""
    rank, flow, activity = options.rank, np.zeros((options.rank,) * 2), fresh.activity
    others = [axis.random(rank, (options.seed, 0, mode)) for mode, axis in enumerate(x.axes)]
    roles, _, *slices = init.fill_in([fresh.roles, *others[1:]])
    if slices:
        activity = small(_activity, unit_columns(slices[0]).parts[0], rank, bool(options.nonnegative))
    if "flow" in init.model.arrays:
        known = init.model.arrays["flow"][:rank, :rank] * x.scale
        flow[: len(known), : len(known)] = np.maximum(known, 0) if options.nonnegative else known
    return Start(_allowed(roles, options), flow, activity)

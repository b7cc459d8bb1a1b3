"""The look that every figure shares, whatever the user's own Matplotlib settings are."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.colors import LinearSegmentedColormap

WIDTH = 10.0
"""The width of every figure, in inches."""
INK, MUTED, FAINT = "#1c2430", "#5b6675", "#d9dee5"
# Okabe and Ito's colours, and then four of Paul Tol's: both sets were made for colour-blind readers.
PALETTE = "#0072b2 #e69f00 #009e73 #cc79a7 #d55e00 #56b4e9 #332288 #999933 #882255 #44aa99".split()  # noqa: SIM905
BLUE, RED = PALETTE[0], PALETTE[4]
_BLUES = ["#f7fafc", "#c2dcee", "#7db8dc", BLUE, "#04406b"]
_REDS = ["#7d3300", "#c45200", "#f0a671", "#f8d7bf"]
SEQUENTIAL = LinearSegmentedColormap.from_list("sequential", _BLUES)
DIVERGING = LinearSegmentedColormap.from_list("diverging", _REDS + _BLUES)
GREYS = LinearSegmentedColormap.from_list("greys", [_BLUES[0], INK])

_WIDER_FONTS = (
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Arial Unicode MS",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
)
_SETTINGS = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.08,
    "savefig.dpi": 160,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebf0",
    "legend.frameon": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}
_lock = threading.RLock()


def colour(place: int) -> str:
    return PALETTE[place % len(PALETTE)]


@cache
def _settings() -> Any:
    installed = font_manager.get_font_names()
    fonts = ["sans-serif", *(name for name in _WIDER_FONTS if name in installed)]
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    return defaults | _SETTINGS | {"font.family": fonts}


@contextmanager
def styled(salt: str | None = None) -> Iterator[None]:
    """Apply the shared look. Matplotlib's settings belong to the process, so one thread draws at a time."""
    with _lock, matplotlib.rc_context(_settings() | {"svg.hashsalt": salt}):
        yield

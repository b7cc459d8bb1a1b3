"""Small settings of axes that several figures use."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator


def panel_grid(canvas: Canvas, count: int, columns: int) -> list[Axes]:
    return [canvas.add_subplot(-(-count // columns), min(count, columns), at + 1) for at in range(count)]


def counting(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def over_counts(axes: Axes, **settings: Any) -> None:
    """Finish a plot whose x axis counts something, with these `settings` of the axes."""
    axes.set(**settings)
    axes.grid(axis="y")
    counting(axes.xaxis)


def logarithmic(axes: Axes, which: str) -> None:
    """Make a plotted axis logarithmic, with plain numbers: Matplotlib's are formulas, which are off."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 30 * low else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    axis.set_minor_locator(NullLocator())

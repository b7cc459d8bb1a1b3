"""A figure: drawn when it is asked for, and the same in a page, a notebook and a file."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import matplotlib.figure
from matplotlib.backends.backend_agg import FigureCanvasAgg

from tensormill.report.style import WIDTH, styled
from tensormill.spec.errors import TensormillWarning, hiding_credentials
from tensormill.store.location import PathLike

Canvas: TypeAlias = matplotlib.figure.Figure
_TITLE_HEIGHT = 0.35
_NO_METADATA = {"svg": dict.fromkeys(("Creator", "Date", "Format", "Type")), "png": {"Software": None}}
_MISSING_GLYPH = r"Glyph \d+ .* missing from"


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    name: str
    title: str
    caption: str
    """How to read the figure."""
    height: float
    draw: Callable[[Canvas], None]
    table: Sequence[Sequence[str]] = ()
    """Rows that a page lists below it, after their headings."""
    saver: Callable[["Figure", PathLike, bool], None] | None = None
    """Writes it for `save`. `tm.figures` supplies one that knows which files are its sources."""

    def __repr__(self) -> str:
        return f"<Figure {self.name}: {self.title}>"

    def _repr_svg_(self) -> str:
        return self.image("svg").decode()

    def to_matplotlib(self, *, titled: bool = True) -> Canvas:
        """Return a new `matplotlib.figure.Figure`, to change as you like."""
        with styled(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", _MISSING_GLYPH)
            canvas = Canvas((WIDTH, self.height + _TITLE_HEIGHT if titled else self.height))
            FigureCanvasAgg(canvas)
            if titled:
                canvas.suptitle(self.title, x=0.008, ha="left", fontsize=12, fontweight="bold")
            self.draw(canvas)
        return canvas

    def image(self, kind: str, *, titled: bool = True) -> bytes:
        """Return a PNG, or an SVG whose text is left for the viewer to shape with its own fonts."""
        stream = io.BytesIO()
        # The salt keeps ids apart among the figures of a page, and the same from run to run.
        with styled(salt=self.name), warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", _MISSING_GLYPH)
            self.to_matplotlib(titled=titled).savefig(stream, format=kind, metadata=_NO_METADATA[kind])
        others = [found.message for found in caught if not re.match(_MISSING_GLYPH, str(found.message))]
        for other in others:
            warnings.warn(other, stacklevel=2)
        if len(others) < len(caught) and kind == "png":
            message = f"no installed font has all the characters in {self.name}; save it as SVG"
            warnings.warn(message, TensormillWarning, stacklevel=2)
        return stream.getvalue()

    @hiding_credentials()
    def save(self, url: PathLike, *, overwrite: bool = False) -> None:
        """Write it as PNG or SVG, by the name's extension."""
        assert self.saver
        self.saver(self, url, overwrite)

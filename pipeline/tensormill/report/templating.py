"""The templates of pages, which escape whatever they are given."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def asset(name: str) -> Markup:
    """Return a style sheet or a script of the package, to stand in a page as it is."""
    return Markup((files(__package__) / "templates" / name).read_text("utf-8"))

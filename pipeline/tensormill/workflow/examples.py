"""The ready job files and their sample, for those who have the package and not its repository."""

import os
import shutil
from pathlib import Path

from tensormill.api.results import Result
from tensormill.spec.errors import OutputExistsError

_PACKAGE = Path(__file__).parent.parent


class Examples(Result, kind="examples"):
    folder: str
    jobs: list[str]


def examples(folder: str | os.PathLike[str]) -> Examples:
    """Copy the ready jobs into a new or empty local `folder`, and return their names.

    >>> "quickstart.toml" in tm.examples("jobs").jobs
    True
    """
    target = Path(folder).expanduser()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise OutputExistsError(f"{target} exists, and is not an empty folder")
    # A wheel carries them inside the package; an editable install leaves them in the repository.
    source = packed if (packed := _PACKAGE / "jobs").is_dir() else _PACKAGE.parent.parent / "jobs"
    for file in [*source.glob("*.*"), *source.glob("sample/*")]:
        if file.is_file():
            (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)  # Without its permissions: a package may be read-only.
    return Examples(folder=str(target), jobs=sorted(file.name for file in target.glob("*.toml")))

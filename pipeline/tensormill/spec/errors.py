"""What can go wrong, split by who can put it right."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# A password may hold a slash or an @, but digits before a slash are a port, and :: chains two URLs.
_USER_INFO = re.compile(r"(?<=://)(?:[^/\s:]*:(?!\d+/|:\w+://)\S*@|[^/\s]*@)")
# Filesystems quote a path without its scheme.
_BARE_USER_INFO = re.compile(r"(?<![^\s/'\"(])[^\s/:@'\"(]+:(?!//)[^\s@]+@(?=[\w.-]+(?::\d+)?/)")
_QUERY = re.compile(r"(/[^\s?/]*)\?[\w%.-]+=[^\s'\"]*")


def redact(text: str) -> str:
    """Remove passwords and signed queries from any URL in `text`."""
    return _QUERY.sub(r"\1", _BARE_USER_INFO.sub("", _USER_INFO.sub("", text)))


class TensormillError(Exception):
    """Base of every error that the package raises on purpose."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InputError(TensormillError, ValueError):
    """An option, a file or a store cannot be used as given."""


class OutputExistsError(InputError):
    """Writing would destroy something that the caller did not ask to replace."""


class DamagedStoreError(InputError):
    """A store is unfinished, or differs from what its writer recorded."""


class RunError(TensormillError, RuntimeError):
    """The input is sound, but the work could not be done."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, raised as an interrupt so that everything that stops cleanly for one does for the other."""


class Cancelled(KeyboardInterrupt):
    """A run was asked to stop by `cancel`. Like `Terminated`, it stops as for an interrupt."""


class TensormillWarning(UserWarning):
    """The result is valid, but may not be what the caller hoped for."""


@contextmanager
def hiding_credentials() -> Iterator[None]:
    """Replace any error that quotes a URL's secrets, as other libraries' do, by one that does not."""
    try:
        yield
    except Exception as error:
        if redact(str(error)) == str(error):
            raise
        raise RunError(f"{type(error).__name__}: {error}") from None

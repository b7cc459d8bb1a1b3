"""What an error of a filesystem means: a refusal, which would recur, or a failure that a retry may pass.

No cloud's library is imported here, so their errors are known by their statuses and class names.
"""

import errno
import re
from collections.abc import Iterator

from tensormill.spec.errors import InputError, RunError

_TRANSIENT_ERRNOS = {
    *(errno.EIO, errno.EBUSY, errno.ENOSPC, errno.EDQUOT, errno.ESTALE),
    getattr(errno, "EREMOTEIO", errno.EIO),
}
_ABSENCES = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)
_NETWORK_CLASS = re.compile(r"Connection|Timeout|TransportError|ServiceRe(quest|sponse)Error")
_CREDENTIAL_CLASS = re.compile(
    r"Credential|Authentication|RefreshError|ProfileNotFound|NoAuthToken|TokenRetrieval|SSOError|LoginError"
)
_S3_REFUSALS = {"InvalidToken", "TokenRefreshRequired", "AuthorizationHeaderMalformed"}
"""The refusals that come with status 400, and that s3fs does not turn into a `PermissionError`."""


class AccessError(InputError):
    """A remote filesystem refuses the credentials, or there are none."""


class OutageError(RunError):
    """A remote filesystem does not answer, or fails."""


STORAGE_ERRORS = (OSError, AccessError, OutageError)
"""All that a `Location` raises when its filesystem fails, whether that is local or remote."""


def is_transient(error: BaseException) -> bool:
    """Return whether an error in reading a file is the fault of a disk or a network, not of the file."""
    is_network = isinstance(error, ConnectionError | TimeoutError)
    return is_network or getattr(error, "errno", 0) in _TRANSIENT_ERRNOS


def is_refusal(error: BaseException) -> bool:
    """Return whether the credentials were refused or not found. Failing to fetch them is no refusal."""
    causes = list(_causes(error))
    return any(map(_refuses, causes)) and not any(map(_is_outage, causes))


def remote_error(error: Exception, place: object) -> Exception:
    """Return what to raise for an error of the remote filesystem that holds `place`."""
    if is_refusal(error):
        return AccessError(f"no access to {place} ({error}); check the credentials")
    # Over HTTP, fsspec reports any failure as a missing file.
    if isinstance(error, _ABSENCES) and not any(map(_is_outage, _causes(error))):
        return error
    if _status(error) == 404:
        return FileNotFoundError(errno.ENOENT, "No such file", str(place))
    return OutageError(f"cannot reach {place}: {str(error) or type(error).__name__}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield the error and its causes. adlfs wraps Azure's in `ValueError` and `RuntimeError`."""
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int:
    """Return the HTTP status, as botocore, Azure, aiohttp or gcsfs keeps it; or 0."""
    if isinstance(response := getattr(error, "response", None), dict):
        return int(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
    statuses = (str(getattr(error, name, "")) for name in ("status_code", "status", "code"))
    return int(next(filter(str.isdecimal, statuses), 0))


def _is_named(error: BaseException, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(kind.__name__) for kind in type(error).__mro__)


def _is_outage(error: BaseException) -> bool:
    status = _status(error)
    is_retryable = getattr(error, "retryable", False)  # As google-auth says of a token that it did not get.
    return status >= 500 or status in (408, 429) or is_retryable or _is_named(error, _NETWORK_CLASS)


def _refuses(error: BaseException) -> bool:
    response = getattr(error, "response", None)
    return (
        isinstance(error, PermissionError)
        or _status(error) in (401, 403)
        or _is_named(error, _CREDENTIAL_CLASS)
        or (isinstance(response, dict) and response.get("Error", {}).get("Code") in _S3_REFUSALS)
        # For status 403, gcsfs raises a plain OSError, which only its text tells from others.
        or (type(error) is OSError and str(error).startswith("Forbidden"))
    )

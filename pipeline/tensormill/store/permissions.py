"""Giving new content the permissions of what it replaces."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

_ACL = "system.posix_acl_access"


@dataclass(frozen=True)
class Permissions:
    mode: int
    user: int
    group: int
    acl: bytes | None
    """The access list, as Linux keeps it. With one, the mode's group bits limit everyone whom it names."""

    @classmethod
    def of(cls, path: str) -> "Permissions | None":
        """Return those of `path`, or None if there is nothing there."""
        try:
            status, acl = os.stat(path), None
        except OSError:
            return None
        with suppress(OSError, AttributeError):
            acl = os.getxattr(path, _ACL)
        return cls(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, acl)

    @classmethod
    def common_to(cls, paths: Iterable[str]) -> "Permissions | None":
        """Return what all of these allow. If their groups or ACLs differ, no group gets anything."""
        common = None
        for other in filter(None, map(cls.of, paths)):
            common = common or other
            mode = common.mode & other.mode
            is_alike = (common.group, common.acl) == (other.group, other.acl)
            common = replace(common, mode=mode if is_alike else _without_group(mode))
        return common

    def for_folder(self, like: "Permissions | None" = None) -> "Permissions":
        """Return those of a folder, `like` another, that only its owner and this file's readers enter."""
        readers = self.mode & 0o044
        if like is None:  # A file's ACL would not let anyone pass through a folder.
            mode = 0o700 | self.mode & 0o066 | readers >> 2
            return replace(self, mode=mode & ~0o070 if self.acl else mode, acl=None)
        if like.group != self.group:
            readers = _without_group(readers)
        return replace(like, mode=0o700 | like.mode & (stat.S_ISGID | readers | readers >> 1 | readers >> 2))

    def apply(self, path: str) -> None:
        """Set them as far as this process and the filesystem can. Nobody gains by what cannot be kept."""
        if (found := Permissions.of(path)) is None or found == self:
            return
        mode, acl = self.mode, self.acl
        with suppress(OSError):  # Only the superuser may give a file away.
            os.chown(path, self.user, -1)
        try:
            if found.group != self.group:
                os.chown(path, -1, self.group)
            if acl:
                os.setxattr(path, _ACL, acl)
            elif found.acl:  # Inherited from the folder.
                os.removexattr(path, _ACL)
        except OSError:
            mode = _without_group(mode)
        with suppress(OSError):  # It is another user's, or the filesystem has no modes.
            os.chmod(path, mode)


@dataclass(frozen=True)
class TreePermissions:
    """For the files of a generation, and for its folders."""

    file: Permissions
    folder: Permissions

    @classmethod
    def of(cls, paths: Sequence[str]) -> "TreePermissions | None":
        """Return the narrowest that these files and folders have."""
        if (file := Permissions.common_to(filter(os.path.isfile, paths))) is None:
            return None
        return cls(file, file.for_folder(Permissions.common_to(filter(os.path.isdir, paths))))

    def apply(self, paths: Iterable[str]) -> None:
        for path in paths:
            (self.folder if os.path.isdir(path) else self.file).apply(path)


def _without_group(mode: int) -> int:
    """Remove the group's rights. Its members then count among the others, who get no more than it had."""
    return mode & ~0o077 | mode & mode >> 3 & 0o007

"""Atomic replacement of a file, which keeps its permissions, group and owner."""

import errno
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def _check_writable(target: Path) -> None:
    """A rename ignores the permissions of the file that it replaces, and so does root."""
    if not target.is_file():
        raise FileExistsError(errno.EEXIST, "The path exists and is not a regular file")
    if not os.access(target, os.W_OK) or not target.stat().st_mode & 0o222:
        raise PermissionError(errno.EACCES, "The file is read-only")


def _copy_permissions(source: Path, destination: Path) -> None:
    expected, actual = source.stat(), destination.stat()
    # Only root can give a file to another user.
    owner = expected.st_uid if actual.st_uid == 0 else actual.st_uid
    if (owner, expected.st_gid) != (actual.st_uid, actual.st_gid):
        os.chown(destination, owner, expected.st_gid)
    destination.chmod(stat.S_IMODE(expected.st_mode))


@contextmanager
def replace_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file, then sync it and rename it to `path`. Each OSError names `path`."""
    target = path.resolve()
    temporary = target.with_name(f".mpesr-{uuid.uuid4().hex}.tmp")
    try:
        if target_exists := target.exists():
            _check_writable(target)
        file = temporary.open("xb")
        try:
            with file:
                if target_exists:
                    _copy_permissions(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None

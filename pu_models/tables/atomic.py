"""Writing a file so that a failure leaves the old one as it was."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, with the suffix of `path`, that replaces `path` if the block succeeds.

    A symbolic link is followed, and a file that is replaced keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder; give a file name", os.fspath(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "This is not a regular file; give a file name", os.fspath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}{Path(path).suffix}")
    try:
        temporary.touch(exist_ok=False)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, os.fspath(temporary)):  # a name unknown to the caller
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()

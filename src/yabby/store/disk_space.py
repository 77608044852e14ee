"""Tells a full disk from other faults, and checks whether a disk has space again."""

import errno
import os
import tempfile
from pathlib import Path

from yabby.core.errors import YabbyError

MIN_FREE_BYTES = 1_000_000
"""Enough space to open the databases and to store some messages."""


class DiskFullError(YabbyError):
    """A write failed because the disk is full. It will succeed once the owner has freed some space."""


def is_disk_full(error: BaseException | None) -> bool:
    """Whether a full disk caused this error."""
    while error:
        if isinstance(error, DiskFullError) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__ or error.__context__
    return False


def has_free_space(folder: Path) -> bool:
    """Whether a test file can be written. The count of free bytes would miss quotas and inodes.

    Any other fault, such as a missing folder, is left for the real write to report.
    """
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(MIN_FREE_BYTES))  # a file system that compresses would need no room for zeros
    except OSError as error:
        return error.errno not in (errno.ENOSPC, errno.EDQUOT)
    return True

"""`CopyBudget`: decides which files there is disk space to copy for undo.

Half of the cap is for files as they are now, and half for earlier versions. Everything that one step can delete
therefore fits into the second half.
"""

from functools import cached_property

from yabby.store.snapshots.space import ROW_BYTES, SnapshotSpace

MAX_FILE_BYTES = 100_000_000
MAX_BATCH_BYTES = 4_000_000
_USABLE = 0.95  # the rest is for the database's log, and for pages that are not full
_EXTRA_FOR_ESSENTIALS = 20_000_000


class CopyBudget:
    """The space available at one moment. `spend` and `release` keep it current while copies are chosen."""

    def __init__(self, space: SnapshotSpace, cap: int) -> None:
        self._space, self._total, self._added = space, space.total(), 0
        on_disk = (self._total + space.free_on_disk()) // 2  # the copies leave as much free as they take
        self.limit = min(int(cap * _USABLE), max(self._total, on_disk))
        self.for_the_past = self.limit // 2
        self.batch_bytes = min(MAX_BATCH_BYTES, cap // 40)

    def fits(self, size: int) -> bool:
        """Whether a file fits, with a reserve for smaller files: 200 times its size, up to a tenth of the limit."""
        if size == 0:
            return True
        reserve = min(200 * size, self.limit // 10)
        total = self._total + self._added + size + ROW_BYTES
        in_the_log = size if size > MAX_BATCH_BYTES else 0  # a large file is briefly on disk twice
        if size > MAX_FILE_BYTES or total + in_the_log > self.limit - reserve:
            return False
        share = self.limit // 2 - reserve
        return total <= share or self._present + self._added + size + ROW_BYTES <= share

    def is_within_limit(self, size: int) -> bool:
        """Whether a file that did fit is still within the limit, after other folders may have been copied."""
        return self._total + self._added + size + ROW_BYTES <= self.limit

    def fits_essential(self, size: int) -> bool:
        """Whether a file that yabby needs, such as one in the prompt, fits. Such a file may pass the limit."""
        return size <= MAX_FILE_BYTES and self._total + self._added + size <= self.limit + _EXTRA_FOR_ESSENTIALS

    @property
    def is_exceeded(self) -> bool:
        """Whether the copies of current files take more than their half, as after the owner has lowered the cap."""
        share = self.limit // 2 - self._added
        return self._total > share and self._present > share

    def spend(self, size: int) -> None:
        self._added += size + ROW_BYTES

    def release(self, size: int) -> None:
        self._added -= size + ROW_BYTES

    @cached_property
    def _present(self) -> int:
        return self._space.present()

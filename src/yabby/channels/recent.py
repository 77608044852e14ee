"""`Recent`: a dictionary of bounded size, for caches that other people's messages fill."""

from collections import OrderedDict
from typing import TypeVar

T = TypeVar("T")


class Recent(OrderedDict[str, T]):
    """A dictionary that keeps only the entries that were set last."""

    def __init__(self, max_size: int = 1_000) -> None:
        super().__init__()
        self._max_size = max_size

    def __setitem__(self, key: str, value: T) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self._max_size:
            self.popitem(last=False)

"""Search over notes and past conversations. Importing this package loads no numpy: the first search does."""

from yabby.memory.finder import Finder
from yabby.memory.sources import Shelf

__all__ = ["Finder", "Shelf"]

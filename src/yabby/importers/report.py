"""`ImportReport`: what an import did, and what it left for the owner to do."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice

DEFAULT_ADVICE = Notice("Mend that, and import again.")


class ImportedItem(NamedTuple):
    kind: str
    what: str


class Omission(NamedTuple):
    what: str
    why: str
    advice: str


class NotImportedError(YabbyError):
    def __init__(self, why: str, advice: str = DEFAULT_ADVICE) -> None:
        super().__init__(why)
        self.advice = advice


@dataclass
class ImportReport:
    imported: list[ImportedItem] = field(default_factory=list)
    already_there: list[ImportedItem] = field(default_factory=list)
    not_imported: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, kind: str, what: str, is_new: bool = True) -> None:
        (self.imported if is_new else self.already_there).append(ImportedItem(kind, what))

    def skip(self, what: str, why: str, advice: str = DEFAULT_ADVICE) -> None:
        self.not_imported.append(Omission(what, why if why.endswith(".") else Notice("{why}.", why=why), advice))

    @contextmanager
    def catching(self, what: str, advice: str = DEFAULT_ADVICE) -> Iterator[None]:
        """Report a failure inside the block as not imported, so that one damaged thing does not stop the rest."""
        try:
            yield
        except (YabbyError, OSError, ValueError, OverflowError, RecursionError) as error:
            self.skip(what, getattr(error, "strerror", None) or Notice.of(error), getattr(error, "advice", advice))

    def masked(self, mask: Callable[[str], str]) -> "ImportReport":
        return ImportReport(
            [ImportedItem(*map(mask, each)) for each in self.imported],
            [ImportedItem(*map(mask, each)) for each in self.already_there],
            [Omission(*map(mask, each)) for each in dict.fromkeys(self.not_imported)],
            [mask(each) for each in dict.fromkeys(self.notes)],
        )

    def fields(self) -> dict[str, object]:
        return {
            "imported": [each._asdict() for each in self.imported],
            "already_there": [each._asdict() for each in self.already_there],
            "not_imported": [each._asdict() for each in self.not_imported],
            "notes": self.notes,
        }


def comma_list(names: Iterable[str]) -> str:
    return Notice.joined(", ", dict.fromkeys(names))

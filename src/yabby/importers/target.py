"""`ImportTarget`: the home that an import writes to. A dry run works on a scratch copy of its database."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from yabby.config.home import Home
from yabby.core.errors import YabbyError
from yabby.core.protocols import Clock
from yabby.importers.report import ImportReport
from yabby.store.import_writer import ImportWriter, copy_unopened


@dataclass
class ImportTarget:
    home: Home
    environment: Mapping[str, str]
    clock: Clock
    store: ImportWriter
    dry_run: bool
    report: ImportReport
    marks: set[str]
    _unsaved: set[str] = field(default_factory=set)

    def was_imported(self, *name: str) -> bool:
        """Whether an earlier run imported this."""
        return fingerprint(*name) in self.marks

    def mark(self, *name: str) -> None:
        """Mark something as imported, from the next `save_marks` on."""
        self._unsaved.add(fingerprint(*name))

    def save_marks(self) -> None:
        with self.store.transaction():
            self.store.mark(self._unsaved)
        self._unsaved = set()


def fingerprint(*name: str) -> str:
    """Return the mark for a name. Marks outlast "forget that", so they hold only a digest."""
    return sha256(ascii(name).encode()).hexdigest()[:24]


@contextmanager
def open_target(
    environment: Mapping[str, str], clock: Clock, dry_run: bool, report: ImportReport, scratch: Path
) -> Iterator[ImportTarget]:
    home = Home.of(environment)
    database = scratch / "state.db" if dry_run else home.database
    try:
        if not dry_run:
            home.create()
        elif home.database.exists():
            copy_unopened(home.database, database)
    except OSError as error:
        raise YabbyError(f"{home.root} cannot be yabby's home: {error.strerror}. Set YABBY_HOME.") from None
    with closing(ImportWriter(database, clock)) as store:
        yield ImportTarget(home, environment, clock, store, dry_run, report, store.marks())

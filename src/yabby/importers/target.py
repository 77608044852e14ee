"""`ImportTarget`: the home that an import writes to. A dry run works on a scratch copy of its database."""

from collections.abc import Mapping
from pathlib import Path

from yabby.config.home import Home
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.importers.report import ImportReport
from yabby.store.import_writer import ImportWriter, copy_unopened, fingerprint


class ImportTarget:
    def __init__(
        self, environment: Mapping[str, str], clock: Clock, dry_run: bool, report: ImportReport, scratch: Path
    ) -> None:
        self.environment, self.clock, self.dry_run, self.report = environment, clock, dry_run, report
        self.home = home = Home.of(environment)
        database = scratch / "state.db" if dry_run else home.database
        try:
            if not dry_run:
                home.create()
            elif home.database.exists():
                copy_unopened(home.database, database)
        except OSError as error:
            raise YabbyError(
                Notice("{path} cannot be yabby's home: {why}. Set YABBY_HOME.", path=home.root, why=error.strerror)
            ) from None
        self.store = ImportWriter(database, clock)
        self.marks = self.store.marks()
        self._unsaved: set[str] = set()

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

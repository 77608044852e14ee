"""A small change to a large file takes little space, and each version can still be restored, backed up and erased."""

import random
import sqlite3
import tarfile
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.skips import require_sandbox
from yabby.core.changes import digest
from yabby.core.erasing import Eraser
from yabby.core.errors import YabbyError
from yabby.core.language.terms import fold
from yabby.features.backup import archive
from yabby.features.memory.forget import Forget
from yabby.shared.workspaces import Workspaces
from yabby.store.database import Database
from yabby.store.migrations import SNAPSHOT_MIGRATIONS
from yabby.store.snapshots import copies, version_eraser
from yabby.store.snapshots.copies import Copies
from yabby.store.snapshots.deltas import Delta
from yabby.store.snapshots.store import Snapshots
from yabby.store.snapshots.version_eraser import VersionEraser
from yabby.testing import calls, says


def lines(count, seed=1):
    """Return numbered lines that compress badly."""
    chance = random.Random(seed)
    return "".join(f"- row {number}: {chance.randbytes(30).hex()}\n" for number in range(count))


def stored_size(home):
    with closing(sqlite3.connect(home.root / "snapshots.db")) as database:
        [(pages, free, size)] = database.execute(
            "SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
    return (pages - free) * size


def all_copies(path):
    """Return every copy, with a check that it is what its digest says."""
    with closing(Database(path, SNAPSHOT_MIGRATIONS)) as database:
        found = {key: Copies(database).read(key) for (key,) in database.rows("SELECT digest FROM copies")}
    assert [key for key, data in found.items() if digest(data) != key] == []
    return list(found.values())


async def edit(home, name, row, text="changed"):
    await home.use("edit", path=name, old_text=f"- row {row}:", new_text=f"- {text} {row}:")


async def run(home, command, **options):
    require_sandbox()
    home.model.script(calls("exec", command=command), says("Done."))
    assert (await home.say("do it", **options)).status == "done"


async def test_each_save_to_a_large_memory_takes_about_its_own_size_and_can_be_undone(home):
    home.put("MEMORY.md", lines(3_000))
    await home.say("hello")
    before, versions = stored_size(home), []
    for number in range(10):
        versions.append(home.text("MEMORY.md"))
        await home.use("remember", text=f"Fact number {number}.")
    assert stored_size(home) - before < 20_000
    await home.restart()
    for each in reversed(versions):
        await home.say("/undo")
        assert home.text("MEMORY.md") == each
    assert stored_size(home) - before < 40_000


async def test_the_owners_own_edits_take_little_space(home):
    home.put("table.csv", text := lines(3_000))
    await home.say("hello")
    before = stored_size(home)
    for row in range(1_500, 1_505):
        home.put("table.csv", text := text.replace(f"row {row}:", "by hand:"))
        await home.say("hello")
    assert text.encode() in all_copies(home.root / "snapshots.db")
    assert stored_size(home) - before < 20_000


async def test_changes_all_over_a_file_that_is_copied_after_its_scan_take_little_space(home):
    home.put("table.csv", first := lines(60_000))
    await run(home, "true")
    before = stored_size(home)
    for row in range(3):
        await run(home, f"sed -i 's/row {row}:/top:/; s/row 3000{row}:/middle:/' table.csv; date >> table.csv")
    assert stored_size(home) - before < 30_000
    for _ in range(3):
        await home.say("/undo")
    assert home.text("table.csv") == first


async def test_a_large_note_with_untrusted_lines_takes_little_space_too(home):
    home.put("memory/log.md", lines(3_000))
    await run(home, "echo '- from a command' >> memory/log.md")
    sizes = []
    for row in range(5):  # the first edit stores the set of the owner's lines, which the others change
        home.put("memory/log.md", f"{home.text('memory/log.md')}- by hand {row}\n")
        await home.say("hello")
        sizes.append(stored_size(home))
    assert sizes[-1] - sizes[0] < 20_000


async def test_small_changes_to_a_large_file_do_not_push_other_changes_out(home):
    home.configure(top="undo_megabytes = 2")
    home.put("letter.txt", "the first draft"), home.put("table.csv", lines(3_000))
    await home.use("edit", path="letter.txt", old_text="first", new_text="second")
    for row in range(10):
        await edit(home, "table.csv", row)
    await home.say("/undo 1")
    assert home.text("letter.txt") == "the first draft"


async def test_no_version_is_further_than_the_limit_from_a_whole_copy(home, monkeypatch):
    monkeypatch.setattr(copies, "MAX_CHAIN_LENGTH", 3)
    home.put("table.csv", first := lines(1_000))
    for row in range(8):
        await edit(home, "table.csv", row)
    snapshots = home.app.services[Snapshots]
    befores = [snapshots.changes(each.id)[0].before.content for each in reversed(snapshots.change_sets())]
    assert list(map(snapshots.copies.is_whole, befores)) == [False, False, False, True] * 2
    await home.say("/undo 1 all")
    assert home.text("table.csv") == first


async def test_a_version_outlasts_the_deletion_of_the_one_that_replaced_it(home):
    home.put("table.csv", first := lines(1_000))
    home.model.script(*(calls("edit", path="table.csv", old_text=f"row {x}:", new_text="new:") for x in range(3)))
    await home.say("edit it")
    home.put("table.csv", f"{home.text('table.csv')}by hand\n")
    await home.say("hello")
    (home.workspace / "table.csv").unlink()
    await home.say("hello")
    snapshots = home.app.services[Snapshots]
    with snapshots.transaction():
        snapshots.space.delete_unused()
    assert len([each for each in all_copies(home.root / "snapshots.db") if b"row 999" in each]) == 2
    await home.say("/undo 1 all")
    assert home.text("table.csv") == first


async def test_a_failure_while_a_copy_becomes_a_delta_loses_neither_version(home, monkeypatch):
    home.put("table.csv", first := lines(1_000))
    await edit(home, "table.csv", 1)
    second, write = home.text("table.csv"), Copies._write

    def failing_after_a_delta(self, key, data, base="", delta=None):
        write(self, key, data, base, delta)
        if delta:
            raise YabbyError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Copies, "_write", failing_after_a_delta)
        home.put("table.csv", f"{second}by hand\n")
        with pytest.raises(YabbyError):
            home.app.services[Workspaces].tracker("main").catch_up()
    await home.restart()
    assert second.encode() in all_copies(home.root / "snapshots.db")
    await home.say("/undo 1 all")
    assert home.text("table.csv") == first


async def test_a_backup_has_each_version_and_nothing_that_only_a_lent_folder_had(home):
    (lent := home.folder / "lent").mkdir()
    home.configure(agent=f'folders = ["{lent}"]')
    home.put("table.csv", first := lines(1_000))
    (lent / "table.csv").write_text(first)
    await run(home, f"echo 'only in the lent folder' >> {lent}/table.csv")
    await edit(home, "table.csv", 1)
    archive.write(home.app.home, home.app.config.current.workspaces, target := home.folder / "backup.tar.gz")
    with tarfile.open(target) as backup:
        data = backup.extractfile(next(each for each in backup if each.name.endswith("snapshots.db"))).read()
    assert b"only in the lent folder" not in data
    await home.close()
    (home.root / "snapshots.db").write_bytes(data)
    assert not any(b"only in the lent folder" in each for each in all_copies(home.root / "snapshots.db"))
    await home.say("/undo")
    assert home.text("table.csv") == first


@pytest.mark.parametrize("name", ["memory/log.md", "table.csv"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_forget_reaches_a_phrase_in_every_version_and_undo_still_works(home, name, encoding):
    home.put(name, (first := lines(1_000)).encode(encoding))
    await edit(home, name, 500, "the purple walrus sings")
    for row in (1, 999):
        await edit(home, name, row)
    # The newest version has only the start of the phrase, and its delta only the end.
    await home.use("edit", path=name, old_text="walrus sings", new_text="wall")
    await home.session.run(Forget("purple walrus"))
    for each in all_copies(home.root / "snapshots.db"):
        assert b"purple walrus" not in each.replace(b"\0", b"")
    assert b"purple walrus" not in b"".join(each.read_bytes() for each in home.root.glob("snapshots.db*"))
    assert stored_size(home) < 100_000 + 3.5 * len(first.encode(encoding))
    for _ in range(4):
        await home.say("/undo")
        assert "walrus" not in (home.workspace / name).read_text(encoding)
    assert (home.workspace / name).read_text(encoding) == first


@pytest.mark.parametrize("row", range(12))
def test_a_wrapped_phrase_is_erased_wherever_the_pieces_end(row, monkeypatch):
    monkeypatch.setattr(version_eraser, "PIECE_BYTES", 300)
    eraser, rows = Eraser("purple walrus", fold), lines(12).encode().splitlines(keepends=True)
    data = b"".join([*rows[:row], b"x" * 70 + b" the purple\n", b"walrus sings\n", *rows[row:]])
    versions = VersionEraser(eraser, eraser.from_note)
    assert not versions.is_in(b"".join(rows))
    assert versions.is_in(data)
    assert versions.erased(data) == b"".join(rows)


def test_forget_searches_only_what_differs_from_the_version_before(monkeypatch):
    eraser, text, searched = Eraser("purple walrus", fold), lines(10_000), []
    versions = VersionEraser(eraser)
    versions.is_in(text.encode())
    monkeypatch.setattr(eraser, "is_in", lambda part: searched.append(len(part)))
    versions.is_in(f"a new first line\n{text.replace('row 5000:', 'changed:')}a new last line\n".encode())
    assert 0 < sum(searched) < len(text) / 5


@given(base=st.binary(max_size=60), data=st.binary(max_size=60), shared=st.sampled_from([b"", b"a", b"ab" * 40_000]))
def test_a_delta_gives_its_version_back(base, data, shared):
    base, data = shared + base + shared, shared + data + shared
    Delta.between(base, data).apply(result := bytearray(base))
    assert result == data


@settings(max_examples=40, deadline=None)
@given(steps=st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 5)), max_size=25))
def test_any_order_of_replacements_and_deletions_leaves_the_other_copies_readable(steps, tmp_path_factory):
    path, versions, kept = tmp_path_factory.mktemp("copies") / "db", [lines(30 + x).encode() for x in range(6)], set()
    with closing(Database(path, SNAPSHOT_MIGRATIONS)) as database, database.transaction():
        stored = Copies(database)
        for deletes, *numbers in steps:
            pair = [versions[each] for each in numbers]
            if deletes:
                stored.delete(list(map(digest, pair)))
            else:
                stored.supersede(*map(stored.put, pair))
            kept = kept - set(pair) if deletes else kept | set(pair)
        assert dict(stored.read_all(list(map(digest, kept)))) == {digest(each): each for each in kept}
    assert set(all_copies(path)) == kept

"""Times a snapshot of an unchanged tree of 10,000 files beside `git status` on the same tree.

.venv/bin/python benchmarks/snapshots.py
"""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from yabby.config.system_clock import SystemClock
from yabby.runtime.changes.copier import SnapshotCopier
from yabby.runtime.changes.history import FolderHistory
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store


def milliseconds(work: Callable[[], object], runs: int = 21) -> str:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times) * 1000:7.1f} ms"


def main(home: Path) -> None:
    tree = home / "tree"
    for number in range(10_000):
        path = tree / f"{number // 1000}" / f"{number // 20}" / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"file {number}\n" * 100)
    time.sleep(2.1)  # both read a file again while it is too new for its time stamp to be trusted
    git = ["git", f"--git-dir={home / 'git'}", f"--work-tree={tree}", "-c", "user.name=x", "-c", "user.email=x@x"]
    for arguments in (["init"], ["add", "."], ["-c", "gc.auto=0", "commit", "-m", "x"]):
        subprocess.run([*git, *arguments], cwd=tree, check=True, capture_output=True)

    def snapshot(snapshots: Snapshots) -> None:
        history = FolderHistory(snapshots, home, 10**9, home / "command-homes")
        if (scan := history.scan("tree")).updates:
            with snapshots.transaction():
                history.save(scan)
        for batch in (copier := SnapshotCopier(history)).plan(["tree"]):
            copier.copy(batch)

    approved = Store(home / "state.db", SystemClock()).approved_files
    snapshots = Snapshots(home / "snapshots.db", approved)
    print(milliseconds(lambda: snapshot(snapshots), runs=1), "the first snapshot")
    print(milliseconds(lambda: snapshot(snapshots)), "an unchanged tree")
    print(milliseconds(lambda: snapshot(Snapshots(home / "snapshots.db", approved))), "the same, as a process's first")
    print(milliseconds(lambda: subprocess.run([*git, "status"], cwd=tree, capture_output=True)), "git status")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

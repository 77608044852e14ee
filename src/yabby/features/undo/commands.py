"""`yabby changes` and `yabby undo`."""

from typing import Annotated

from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.changes import ChangeSet, describe, file_changes_or_folders
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.undo.service import Undo
from yabby.sessions.registry import Sessions
from yabby.shared.workspaces import Workspaces
from yabby.store.snapshots.store import Snapshots
from yabby.ui.terminal.command import Json, OnlyAgent, argument, command, option
from yabby.ui.terminal.display import Display
from yabby.ui.terminal.output import print_json, print_result, timestamp, translated

ChangeId = Annotated[int | None, argument("[ID]", "From `yabby changes`.")]
_MAX_FILES = _MAX_LINES = 20


@command("changes")
def show_changes(
    snapshots: Snapshots,
    workspaces: Workspaces,
    config: ConfigSource,
    wanted: ChangeId = None,
    limit: Annotated[int, option("--limit", "N", "How many to list.", min=1)] = 10,
    as_json: Json = False,
) -> None:
    # The list cuts long change sets and diffs short. One that is asked for by its id is shown whole.
    zone, mask, results, lines = config.current.timezone, config.current.secrets.mask, [], list[str]()
    for each in [_find(wanted, snapshots)] if wanted is not None else snapshots.change_sets()[:limit]:
        changes = file_changes_or_folders(snapshots.changes(each.id))
        name = workspaces.tracker(each.agent, each.session).name
        files = [
            {"path": name(change), "change": change.verb, "diff": mask(describe(change, name(change), snapshots.blob))}
            for change in (changes if as_json or wanted else changes[:_MAX_FILES])
        ]
        left_out = len(changes) - len(files)
        results.append({**vars(each), "at": timestamp(each.at, zone), "unlisted": left_out, "files": files})
        title, time = each.title, f"{each.at.astimezone(zone):%Y-%m-%d %H:%M}"
        lines.append(
            Notice(
                "Change {id}: {title} ({time}, undone by {undone_by})",
                id=each.id,
                title=title,
                time=time,
                undone_by=each.undone_by,
            )
            if each.undone_by
            else Notice("Change {id}: {title} ({time})", id=each.id, title=title, time=time)
        )
        for file in files:
            if len(diff := translated(file["diff"]).split("\n")) > _MAX_LINES and not wanted:
                diff[_MAX_LINES:] = [translated(Notice("… `yabby changes {id}` shows the rest", id=each.id))]
            lines += [f"  {line}" for line in diff]
        lines.append(Notice.plural("  … and {n} more file\n", "  … and {n} more files\n", left_out) if left_out else "")
    print_result(as_json, results, Notice.lines(lines) or Notice("No turn has changed a file yet."))


@command("undo")
async def undo(
    snapshots: Snapshots, sessions: Sessions, wanted: ChangeId = None, agent: OnlyAgent = None, as_json: Json = False
) -> int:
    undoable = (each for each in snapshots.change_sets() if each.is_undoable)
    chosen = _find(wanted, snapshots) if wanted is not None else next(undoable, None)
    with Display() as display:
        _, restored = await sessions.get(agent=agent or (chosen.agent if chosen else MAIN)).run(Undo(wanted), display)
    if as_json:
        print_json({"id": restored.change_set, "restored": restored.paths, "left": restored.left})
    return int(bool(restored.left) and not restored.paths)


def _find(wanted: int, snapshots: Snapshots) -> ChangeSet:
    if not (found := next((each for each in snapshots.change_sets() if each.id == wanted), None)):
        raise UsageError(
            Notice("There is no change {wanted}. `yabby changes` lists those that are kept.", wanted=wanted)
        )
    return found

"""`yabby changes` and `yabby undo`."""

from yabby.app import App, wiring
from yabby.cli.display import Display
from yabby.cli.output import out, print_json
from yabby.core.changes import ChangeSet, describe, worth_naming
from yabby.core.errors import UsageError
from yabby.runtime.keeper import Keeper

_LISTED_FILES = 20
_LISTED_LINES = 20


def show(app: App, wanted: int | None, limit: int, as_json: bool) -> None:
    """The list is cut short. One set, asked for by its id, is shown whole."""
    sets = [_find(app, wanted)] if wanted is not None else app.snapshots.change_sets()[:limit]
    listed = [
        _fields(app, wiring.build_keeper(app, x.agent, x.session), x, whole=as_json or bool(wanted)) for x in sets
    ]
    if as_json:
        print_json([{**fields, "files": files} for fields, files in listed])
        return
    for (fields, files), each in zip(listed, sets, strict=True):
        undone = f", undone by {each.undone_by}" if each.undone_by else ""
        out(f"Change {each.id}: {each.title} ({each.at.astimezone(app.config.timezone):%Y-%m-%d %H:%M}{undone})")
        for file in files:
            lines = file["diff"].split("\n")
            more = [] if wanted or len(lines) <= _LISTED_LINES else [f"… `yabby changes {each.id}` shows the rest"]
            out("\n".join(f"  {line}" for line in [*(lines[:_LISTED_LINES] if more else lines), *more]))
        out(f"  … and {fields['unlisted']} more files\n" if fields["unlisted"] else "")
    if not sets:
        out("No turn has changed a file yet.")


def _fields(app: App, keeper: Keeper, each: ChangeSet, whole: bool) -> tuple[dict[str, object], list[dict[str, str]]]:
    changes = worth_naming(app.snapshots.changes(each.id))
    files = [
        {
            "path": keeper.name(change),
            "change": change.verb,
            "diff": app.config.secrets.mask(describe(change, keeper.name(change), app.snapshots.blob)),
        }
        for change in (changes if whole else changes[:_LISTED_FILES])
    ]
    at = each.at.astimezone(app.config.timezone).isoformat(timespec="seconds")
    return {**vars(each), "at": at, "unlisted": len(changes) - len(files)}, files


def _find(app: App, wanted: int) -> ChangeSet:
    if not (found := next((each for each in app.snapshots.change_sets() if each.id == wanted), None)):
        raise UsageError(f"There is no change {wanted}. `yabby changes` lists those that are kept.")
    return found


async def undo(app: App, wanted: int | None, agent: str | None, as_json: bool) -> int:
    standing = (each for each in app.snapshots.change_sets() if each.stands)
    latest = _find(app, wanted) if wanted is not None else next(standing, None)
    with Display(stderr=True, replies=False) as display:
        restored = await app.session(agent=agent or (latest.agent if latest else "main")).undo(wanted, display)
    if as_json:
        print_json({"id": restored.change_set, "restored": restored.paths, "left": restored.left})
    return int(bool(restored.left) and not restored.paths)

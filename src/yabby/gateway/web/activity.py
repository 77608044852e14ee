"""The Activity page: what waits for the owner, what was done, and what is allowed."""

from dataclasses import dataclass
from datetime import UTC, datetime

from starlette.responses import Response

from yabby.app import App, directory, wiring
from yabby.app.errands import Undo
from yabby.core.changes import MAX_DIFF_BYTES, Change, ChangeSet, describe, worth_naming
from yabby.core.errors import UsageError
from yabby.core.messages import OWNER
from yabby.gateway.web import cards, names
from yabby.gateway.web.doings import doings
from yabby.gateway.web.errands import begin
from yabby.gateway.web.view import View, get, post
from yabby.runtime.undo import can_undo
from yabby.store.chronicle import END
from yabby.store.outbox import Posted

FILES_A_PAGE = 20
LETTERS_A_PAGE = 50
LOG_LINES = 200

_SHOWN_AT_ONCE = 3
_SMALL = 4_000
"""Bytes. The diff of a larger file is made when it is opened."""
_LATEST_TIME = 2**37 * 1000


@dataclass(frozen=True)
class ChangedFile:
    number: int
    name: str
    verb: str
    diff: str | None


class Changes:
    def __init__(self, app: App, change_set: ChangeSet) -> None:
        self._app, self.set = app, change_set
        self._keeper = wiring.build_keeper(app, change_set.agent, change_set.session)
        self.all = worth_naming(app.snapshots.changes(change_set.id))

    @property
    def can_be_undone(self) -> bool:
        return not self.set.is_undone and self.set.agent in self._app.config.agents and can_undo(self.all)

    def files(self, first: int = 0) -> list[ChangedFile]:
        return [
            ChangedFile(
                at,
                self._keeper.name(x),
                x.verb,
                self.diff(x) if at < _SHOWN_AT_ONCE and self._size(x) < _SMALL else None,
            )
            for at, x in enumerate(self.all[first : first + FILES_A_PAGE], first)
        ]

    def diff(self, change: Change) -> str:
        name = self._keeper.name(change)
        if (size := self._size(change)) > MAX_DIFF_BYTES:
            return f"{name}: {size:,} bytes; too long, or not text, so not shown"
        text = self._app.config.secrets.mask(describe(change, name, self._app.snapshots.blob))
        return text.removeprefix(f"{change.verb} {name}\n")

    def _size(self, change: Change) -> int:
        nodes = [each for each in (change.before, change.after) if each and each.kind == "file"]
        return max((self._app.snapshots.size(each.content) for each in nodes), default=0)


def _letters(app: App) -> list[Posted]:
    """What there was no chat app to send to. Cards are shown as cards."""
    kept = app.store.outbox.waiting(OWNER)
    notices = [each for each in kept if each.letter.kind == "notice" and not each.letter.approval]
    return [x for x in notices if directory.owner_chat(app.config.settings, x.agent) == OWNER]


def _time(view: View, name: str) -> datetime | None:
    """From milliseconds."""
    return datetime.fromtimestamp(min(given, _LATEST_TIME) / 1000, UTC) if (given := view.number(name)) else None


async def _activity(view: View) -> Response:
    app, seen = view.app, view.request.cookies.get("yabby-seen", "")
    since = view.number("since", int(seen) if seen.isascii() and seen.isdecimal() and len(seen) < 15 else 0)
    found, last = await doings(app, view.number("before", END), _time(view, "until"))
    letters = _letters(app)[:LETTERS_A_PAGE]
    return view.page(
        "activity",
        cards=[(each, cards.details(app, each)) for each in app.approvals()],
        letters=letters[::-1],
        newest_letter=max((each.id for each in letters), default=0),
        doings=found,
        changes=lambda each: Changes(app, each),
        last=last,
        since=since,
        grants=app.store.grants.all(),
    )


def _change_set(app: App, wanted: int) -> ChangeSet:
    if not (found := next((each for each in app.snapshots.change_sets() if each.id == wanted), None)):
        raise UsageError("That change is no longer kept.")
    return found


async def _change(view: View) -> Response:
    """One file's diff or, with `from`, more of the files."""
    changes = Changes(view.app, _change_set(view.app, view.number("id")))
    if "from" in view.query:
        return view.page("changed_files", changes=changes, first=view.number("from"))
    chosen = changes.all[view.number("file") :][:1]
    return view.page("diff", diff=await view.app.clerk.run(lambda: "".join(map(changes.diff, chosen))))


async def _log(view: View) -> Response:
    return view.page("log", records=view.app.store.audit.latest(LOG_LINES)[::-1])


@dataclass
class _Chosen:
    id: int


async def _undo(view: View) -> str:
    """In a session of its own, which no turn holds up."""
    chosen = _change_set(view.app, (await view.body(_Chosen)).id)
    if chosen.is_undone:
        raise UsageError("That was undone already.")
    errand = Undo(chosen.id, overwrite=chosen.is_unfinished)  # the button then says so
    told = await begin(view.gateway, view.app.session(f"{names.WEB}undo", chosen.agent), errand)
    return "\n".join(line for each in told for line in each.split("\n") if not line.startswith("To "))


async def _revoke(view: View) -> None:
    view.app.store.grants.revoke((await view.body(_Chosen)).id)


async def _dismiss(view: View) -> None:
    """Up to the newest that the page had, so that none goes unread."""
    newest = (await view.body(_Chosen)).id
    with view.app.store.transaction():
        for posted in [each for each in _letters(view.app) if each.id <= newest]:
            view.app.store.outbox.settle(posted.id)


ROUTES = [
    get("/activity", _activity),
    get("/activity/change", _change),
    get("/activity/log", _log),
    post("/activity/undo", _undo),
    post("/activity/revoke", _revoke),
    post("/activity/dismiss", _dismiss),
]

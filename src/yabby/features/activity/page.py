"""The Activity page: what waits for the owner, what was done, and what is allowed."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from starlette.responses import Response

from yabby.config.source import ConfigSource
from yabby.core.changes import MAX_DIFF_BYTES, Change, ChangeSet, describe, file_changes_or_folders, headline
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.activity.items import ActivityItem, ActivityReader
from yabby.features.approvals.page import card_details
from yabby.features.messaging.held_messages import HeldMessages
from yabby.features.undo.restore import can_undo
from yabby.features.undo.service import Undo
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.shared.workspaces import Workspaces
from yabby.store.event_reader import END, SessionName
from yabby.store.outbox import OutboxRow
from yabby.store.snapshots.store import Snapshots
from yabby.ui.web import session_titles
from yabby.ui.web.page_requests import start_request
from yabby.ui.web.view import View, get, post

FILES_A_PAGE = 20
NOTICES_A_PAGE = 50
LOG_LINES = 200

_SHOWN_AT_ONCE = 3
_SMALL = 4_000
"""The bytes up to which a file's diff is made at once. A larger file's diff is made when it is opened."""
_LATEST_TIME = 2**37 * 1000


@dataclass(frozen=True)
class ChangedFile:
    number: int
    name: str
    verb: str
    diff: str | None


class ChangeSetView:
    def __init__(
        self, change_set: ChangeSet, config: ConfigSource, snapshots: Snapshots, workspaces: Workspaces
    ) -> None:
        self.set, self._config, self._snapshots = change_set, config, snapshots
        self._tracker = workspaces.tracker(change_set.agent, change_set.session)
        self.all = file_changes_or_folders(snapshots.changes(change_set.id))

    @property
    def can_be_undone(self) -> bool:
        return not self.set.is_undone and self.set.agent in self._config.current.agents and can_undo(self.all)

    @property
    def original(self) -> ChangeSet | None:
        """The set that this one undoes or redoes."""
        return self._snapshots.change_set(self.set.original) if self.set.original else None

    def files(self, first: int = 0) -> list[ChangedFile]:
        files = []
        for at, change in enumerate(self.all[first : first + FILES_A_PAGE], first):
            diff = self.diff(change) if at < _SHOWN_AT_ONCE and self._size(change) < _SMALL else None
            files.append(ChangedFile(at, self._tracker.name(change), change.verb, diff))
        return files

    def diff(self, change: Change) -> str:
        name = self._tracker.name(change)
        if (size := self._size(change)) > MAX_DIFF_BYTES:
            return Notice("{name}: {size} bytes; too long, or not text, so not shown", name=name, size=f"{size:,}")
        text = self._config.current.secrets.mask(describe(change, name, self._snapshots.blob))
        first, *rest = Notice.of(text).split_lines()
        if not rest or first != headline(change, name):
            return text
        # A single line is a sentence in place of a diff, and must stay a notice to be translated.
        return rest[0] if len(rest) == 1 else text.removeprefix(f"{first}\n")

    def _size(self, change: Change) -> int:
        nodes = [each for each in (change.before, change.after) if each and each.kind == "file"]
        return max((self._snapshots.size(each.content) for each in nodes), default=0)


def _held_notices(held: HeldMessages) -> list[OutboxRow]:
    """Return the notices that had no chat app to go to. Cards are left out, since they are shown as cards."""
    return [
        each
        for each in held.all()
        if not each.message.approval and (each.message.kind == "notice" or not each.message.session)
    ]


def _owner_knows(item: ActivityItem, unread: Container[SessionName]) -> bool:
    """Whether the owner has done it by hand, or has asked for it and read the answer."""
    was_asked_for = bool(item.message and item.message.by_owner)
    return item.is_the_owners or (was_asked_for and item.name not in unread)


async def _activity(view: View, held: HeldMessages) -> Response:
    seen = view.request.cookies.get("yabby-seen", "")
    since = view.number("since", int(seen) if seen.isascii() and seen.isdecimal() and len(seen) < 15 else 0)
    before, milliseconds = view.number("before", END), min(view.number("until"), _LATEST_TIME)
    until = datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds else None
    found, last = await view.services.call(ActivityReader).items(before, until)
    unread = view.store.unread.counts()
    is_news = [bool(since) and x.at.timestamp() * 1000 > since and not _owner_knows(x, unread) for x in found]
    notices = _held_notices(held)[:NOTICES_A_PAGE]
    return view.page(
        "activity",
        cards=[(each, card_details(view, each)) for each in view.approvals()],
        notices=notices[::-1],
        newest_notice=max((each.id for each in notices), default=0),
        news=[each for each, is_new in zip(found, is_news, strict=True) if is_new],
        others=[each for each, is_new in zip(found, is_news, strict=True) if not is_new],
        changes=partial(view.services.call, ChangeSetView),
        last=last,
        since=since,
        grants=view.store.grants.all(),
    )


def _change_set(view: View, wanted: int) -> ChangeSet:
    if not (found := next((each for each in view.services[Snapshots].change_sets() if each.id == wanted), None)):
        raise UsageError(Notice("That change is no longer kept."))
    return found


async def _change(view: View, executor: SnapshotExecutor) -> Response:
    """Show one file's diff or, with `from`, more of the files."""
    changes = view.services.call(ChangeSetView, _change_set(view, view.number("id")))
    if "from" in view.query:
        return view.page("changed_files", changes=changes, first=view.number("from"))
    chosen = changes.all[view.number("file") :][:1]
    return view.page("diff", diff=await executor.run(lambda: "".join(map(changes.diff, chosen))))


async def _log(view: View) -> Response:
    return view.page("log", records=view.store.audit.latest(LOG_LINES)[::-1])


@dataclass
class _Chosen:
    id: int


async def _undo(view: View) -> str:
    """Undo a change set in a session of its own, which no turn can block."""
    chosen = _change_set(view, (await view.body(_Chosen)).id)
    if chosen.is_undone:
        raise UsageError(Notice("That was undone already."))
    request = Undo(chosen.id, overwrite=chosen.is_unfinished, with_hints=False)  # the button then says so
    return Notice.lines(await start_request(view.open_session((chosen.agent, f"{session_titles.WEB}undo")), request))


async def _revoke(view: View) -> None:
    view.store.grants.revoke((await view.body(_Chosen)).id)


async def _dismiss(view: View, held: HeldMessages) -> None:
    """Dismiss the notices up to the newest that the page had, so that none goes unread."""
    newest = (await view.body(_Chosen)).id
    held.dismiss([each.id for each in _held_notices(held) if each.id <= newest])


ROUTES = [
    get("/activity", _activity),
    get("/activity/change", _change),
    get("/activity/log", _log),
    post("/activity/undo", _undo),
    post("/activity/revoke", _revoke),
    post("/activity/dismiss", _dismiss),
]

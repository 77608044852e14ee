"""Imports conversations. Each lands whole or not at all, and a later import adds only what was said since."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, count

from yabby.config.loader import Config
from yabby.core.events import ConversationStarted
from yabby.core.language.control_words import visible_text
from yabby.core.notices import Notice
from yabby.core.secrets import Secrets
from yabby.importers.openclaw.channels.accounts import has_chat_apps
from yabby.importers.openclaw.channels.senders import Senders
from yabby.importers.openclaw.event_builder import EventBuilder, calls_in
from yabby.importers.openclaw.forwards import ForwardDetector
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.session_routing import ARCHIVE_PREFIX, SessionRouter, TargetSession, is_unattended
from yabby.importers.openclaw.source_home import SourceHome
from yabby.importers.openclaw.transcripts import SourceSession, TranscriptRef, live_branch
from yabby.importers.openclaw.user_messages import SourceMessage, has_others_words, mentions_forward, text_of, unwrap
from yabby.importers.target import ImportTarget
from yabby.store.import_writer import fingerprint

_KEEP_ADVICE = Notice("Keep OpenClaw's home if you want them.")

_Builders = dict[TargetSession, EventBuilder]


@dataclass
class _Turn:
    """A user's message, with all that follows it up to the next."""

    at: datetime
    incoming: SourceMessage | None = None
    entries: list[tuple[datetime, JsonNode]] = field(default_factory=list)
    resets: bool = False
    summary: str | None = None
    summarised_at: datetime | None = None
    """The time of a compaction that kept the conversation from here on."""

    @property
    def is_idle(self) -> bool:
        """Whether it is a heartbeat or the like that had nothing to tell."""
        replies = (text_of(x["message"]["content"]) for _, x in self.entries if _role(x) == "assistant")
        return bool(self.incoming and self.incoming.is_routine) and not any(map(visible_text, replies))

    @property
    def is_answered(self) -> bool:
        last = next((x for _, x in reversed(self.entries) if _role(x)), JsonNode())
        return _role(last) == "assistant" and not calls_in(last["message"])

    @property
    def hidden_context(self) -> str:
        """The text that only the model was shown, which is not imported."""
        return "\n".join(text_of(x["content"] or x["message"]["content"]) for _, x in self.entries if not _is_shown(x))

    @property
    def has_unseen_input(self) -> bool:
        """Whether the model read other people's words or a file with the message, which the import leaves out."""
        has_extras = self.incoming and (self.incoming.is_a_reply or self.incoming.has_media)
        return bool(has_extras) or has_others_words(self.hidden_context)

    @property
    def has_outside_text(self) -> bool:
        incoming = self.incoming
        is_relayed = incoming and (incoming.context or incoming.is_mixed or incoming.may_be_forwarded)
        has_output = any(_role(x) != "assistant" and _is_shown(x) for _, x in self.entries)
        return bool(is_relayed) or has_output or self.has_unseen_input


def _is_shown(entry: JsonNode) -> bool:
    return entry["display"].value is not False and entry["message"]["display"].value is not False


def _role(entry: JsonNode) -> str:
    return entry["message"]["role"].text() if entry["type"].value == "message" else ""


def _turns(branch: list[JsonNode], at: datetime) -> list[_Turn]:
    turns, places = [_Turn(at)], dict[str, int]()
    for entry in branch:
        at, kind = entry["timestamp"].time() or entry["message"]["timestamp"].time() or at, entry["type"].value
        if _role(entry) == "user":
            turns.append(_Turn(at, unwrap(entry["message"])))
        elif kind == "reset":
            turns.append(_Turn(at, resets=True))
            places = {}
        elif kind == "compaction":
            if (start := places.get(entry["firstKeptEntryId"].text())) is None:
                start = len(turns)
                turns.append(_Turn(at))
            turns[start].summary, turns[start].summarised_at = entry["summary"].text(), at
        elif kind in ("message", "custom_message", "branch_summary"):
            turns[-1].entries.append((at, entry))
        places[entry["id"].text() or "none"] = len(turns) - 1
    return turns


class ConversationImporter:
    def __init__(
        self, source: SourceHome, senders: Senders, config: Config, secrets: Secrets, target: ImportTarget
    ) -> None:
        self._source, self._senders, self._config = source, senders, config
        self._secrets, self._target = secrets, target
        self._main_key = source.config["session"]["mainKey"].text().lower() or "main"
        self._has_chat_apps = has_chat_apps(source)
        self._skipped: Counter[str] = Counter()
        self._forwards, self._unsure = ForwardDetector(source), 0
        self._reached: dict[str, float] = {}
        """The time of the newest entry that has been imported, by transcript."""
        for name, time in (each.split(" until ") for each in target.marks if " until " in each):
            self._reached[name] = max(float(time), self._reached.get(name, 0))
        self._ends = set(target.marks)

    def run(self, sessions: list[SourceSession]) -> None:
        report, known = self._source.report, 0
        for session in sessions:
            if is_unattended(session):
                self._skipped["unattended"] += 1
            elif session.agent.name in self._config.agents:
                with report.catching(
                    Notice("The conversation {key} of {name}", key=session.key, name=session.agent.name)
                ):
                    known += self._import_session(session)
        if known:
            report.add("conversations", f"{known:,}", is_new=False)
        if number := self._skipped["unattended"]:
            what = Notice.plural(
                "{n} session of jobs, heartbeats, webhooks and sub-agents",
                "{n} sessions of jobs, heartbeats, webhooks and sub-agents",
                number,
            )
            report.skip(
                what, Notice("Nobody talks in them, and they would crowd out the rest in a search"), _KEEP_ADVICE
            )
        if number := self._skipped["idle"]:
            why = Notice("They are heartbeats and the like with nothing to tell")
            report.skip(Notice.plural("{n} silent turn", "{n} silent turns", number), why, _KEEP_ADVICE)
        if number := self._skipped["calls"]:
            what = Notice.plural(
                "{n} tool call in groups and guests' chats", "{n} tool calls in groups and guests' chats", number
            )
            report.skip(
                what, Notice("They may hold private things, which such a chat does not get in yabby"), _KEEP_ADVICE
            )
        if number := self._skipped["crossed"]:
            why = Notice(
                "Someone else was waiting for an answer in the same session, and it may have been meant for them"
            )
            report.skip(
                Notice.plural("{n} answer in guests' chats", "{n} answers in guests' chats", number), why, _KEEP_ADVICE
            )
        if number := self._skipped["pictures"]:
            report.skip(
                Notice.plural("{n} picture in conversations", "{n} pictures in conversations", number),
                Notice("Only text is imported"),
                _KEEP_ADVICE,
            )
        if self._unsure:
            messages = Notice.plural("{n} message", "{n} messages", self._unsure)
            report.notes.append(
                Notice(
                    "OpenClaw does not show whether you typed or forwarded {messages}, so yabby takes no orders "
                    "from them. Say again any standing instruction that you gave in a chat app.",
                    messages=messages,
                )
            )

    def _import_session(self, session: SourceSession) -> bool:
        """Import one session, and return whether all of it was there already."""
        router = SessionRouter(session, self._config.settings, self._senders, self._main_key)
        builders: _Builders = {}
        was_imported = [_name(session, each) in self._reached for each in session.transcripts]
        newest = max((at for at, each in enumerate(was_imported) if each), default=0)
        marks: list[str] = []
        for at, transcript in enumerate(session.transcripts):
            is_late = at < newest and not was_imported[at]
            marks += self._convert(router, transcript, builders, is_late)
        store, ends, items = self._target.store, [], []
        with store.transaction():
            for destination, builder in builders.items():
                builder.end_turn(is_last=True)
                self._skipped["calls"] += builder.hidden_calls
                if builder.messages:
                    key, length = self._free_session(session.agent.name, destination)
                    fresh = [(builder.events[0][0], ConversationStarted())] if length else []
                    events = [*([] if builder.is_continuation else fresh), *builder.events]
                    store.add_history(session.agent.name, key, destination.public, events)
                    ends.append(fingerprint("session", session.agent.name, key, str(length + len(events))))
                    items.append((destination, key, builder.messages))
            store.mark([*marks, *ends])
        self._ends.update(ends)
        for destination, key, messages in items:
            self._report_session(session, destination, key, messages)
        return not items and any(was_imported)

    def _report_session(self, session: SourceSession, destination: TargetSession, key: str, messages: int) -> None:
        report, name = self._source.report, Notice("{key} of {name}", key=key, name=session.agent.name)
        report.add("conversation", Notice.plural("{name}, {n} message", "{name}, {n} messages", messages, name=name))
        if key != destination.key:
            report.notes.append(
                Notice(
                    "You have already talked in {key}, so OpenClaw's messages are in {name}.",
                    key=destination.key,
                    name=name,
                )
            )
        elif key.startswith(ARCHIVE_PREFIX):
            why = Notice("its app was not imported, it is unknown whose it was, or what followed it came earlier")
            report.notes.append(Notice("No chat goes on in {name}: {why}.", name=name, why=why))

    def _free_session(self, agent: str, destination: TargetSession) -> tuple[str, int]:
        """Return the key and length of a session that is empty, or that only imports have written to."""
        archive_key = destination.archive.key
        for key in chain([destination.key, archive_key], (f"{archive_key}:{n}" for n in count(2))):
            length, public = self._target.store.extent(agent, key)
            is_ours = not length or fingerprint("session", agent, key, str(length)) in self._ends
            if is_ours and (public == destination.public or not (length or public)):
                break
        return key, length

    def _convert(
        self, router: SessionRouter, transcript: TranscriptRef, builders: _Builders, is_late: bool
    ) -> Iterator[str]:
        """Convert one transcript, and yield the mark of how far it got.

        `is_late` says that an earlier import brought a newer transcript.
        """
        session = router.session
        branch, name = live_branch(self._source, session, transcript), _name(session, transcript)
        start = next((x for each in branch if (x := each["timestamp"].time())), session.updated)
        turns, reached = _turns(branch, start), self._reached.get(name, -1)
        if not session.key and any(x.incoming.text.startswith("[cron:") for x in turns[:2] if x.incoming):
            self._skipped["unattended"] += 1
            return
        for turn in turns:
            self._note_forwarding(turn, router)
        is_shared = any(router.is_a_strangers(each.incoming) for each in turns if each.incoming)
        (destination, is_owners), newest = router.route(None, is_shared), reached
        begun: set[TargetSession] = set()
        """The sessions that have had a turn since the last reset."""
        earlier: set[TargetSession] = set()
        """The sessions that had such a turn in an earlier import."""
        summaries: list[_Turn] = []
        summarised: dict[TargetSession, int] = {}
        waiting: set[TargetSession] = set()
        """The sessions whose message has had no answer yet."""
        is_tainted = has_outside_text = False
        for turn in turns:
            is_tainted |= has_outside_text  # the model had read it, even if it now goes to another session, or to none
            has_outside_text = turn.has_outside_text or bool(turn.incoming and router.is_a_strangers(turn.incoming))
            if turn.resets:
                begun, earlier, summaries, summarised = set(), set(), [], {}
                waiting, is_tainted = set(), False
            if turn.summarised_at and turn.summarised_at.timestamp() > reached:
                summaries.append(turn)
            if turn.incoming:
                destination, is_owners = router.route(turn.incoming, is_shared)
            destination = destination.archive if is_late else destination
            is_crossed = destination.public and bool(waiting - {destination})
            waiting = set() if turn.is_answered else waiting | ({destination} if turn.incoming else set())
            entries = [(at, entry) for at, entry in turn.entries if at.timestamp() > reached]
            incoming = turn.incoming if turn.at.timestamp() > reached else None
            newest = max(newest, turn.at.timestamp(), *(at.timestamp() for at, _ in entries))
            if not (incoming or entries):
                earlier.update([destination] if turn.incoming or turn.entries else [])
                continue
            if turn.is_idle:
                self._skipped["idle"] += 1
                continue
            if destination not in builders:
                builders[destination] = EventBuilder(destination.public, self._config.timezone, self._secrets.mask)
            builder = builders[destination]
            if destination in earlier or (turn.incoming and not incoming):
                if not builder.events:
                    builder.continue_earlier()
            elif destination not in begun:
                builder.reset(turn.at)
            begun.add(destination)
            if len(summaries) > summarised.get(destination, 0):
                # A shared summary also covers other people's turns.
                is_alone = begun | earlier == {destination} and not is_shared
                builder.compact(turn.at, summaries[-1].summary if is_alone else None)
                summarised[destination] = len(summaries)
            if incoming:
                builder.message(turn.at, incoming, is_owners)
                self._unsure += is_owners and incoming.may_be_forwarded
            if is_tainted or turn.has_unseen_input:
                builder.taint()
            self._skipped["crossed"] += is_crossed and bool(entries)
            for at, entry in [] if is_crossed else entries:
                self._entry(builder, at, entry)
        for each in begun:
            if len(summaries) > summarised.get(each, 0):
                is_alone = begun | earlier == {each} and not is_shared
                builders[each].compact(summaries[-1].at, summaries[-1].summary if is_alone else None)
        if not (begun or earlier):  # nothing has been said since the last reset
            for builder in builders.values():
                builder.reset(turns[-1].at)
        if branch and newest > reached:
            blocks = (block for entry in branch for block in entry["message"]["content"].each())
            self._skipped["pictures"] += sum(block["type"].value == "image" for block in blocks)
            yield f"{name} until {newest!r}"

    def _note_forwarding(self, turn: _Turn, router: SessionRouter) -> None:
        if not (incoming := turn.incoming) or incoming.is_mixed or incoming.is_routine:
            return
        app = router.chat_app_of(incoming, self._has_chat_apps)
        if mentions_forward(turn.hidden_context):
            turn.incoming = replace(incoming, is_mixed=True)
        elif app is not None and not self._forwards.rules_out(app, incoming):
            turn.incoming = replace(incoming, may_be_forwarded=True)

    def _entry(self, builder: EventBuilder, at: datetime, entry: JsonNode) -> None:
        message, role = entry["message"], _role(entry)
        if role == "assistant":
            builder.reply(at, message)
        elif role in ("toolResult", "tool"):
            builder.result(at, message)
        elif role == "bashExecution":
            builder.note(at, f"$ {message['command'].text()}\n{message['output'].text()}")
        elif _is_shown(entry):
            builder.note(at, text_of(entry["content"] or message["content"]) or entry["summary"].text())


def _name(session: SourceSession, transcript: TranscriptRef) -> str:
    return fingerprint("transcript", session.agent.id, transcript.id)

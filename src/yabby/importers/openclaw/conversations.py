"""Conversations. Each lands whole or not at all, and a later import adds only what was said since."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, count

from yabby.config.loader import Config
from yabby.core.events import ConversationStarted
from yabby.core.language.control_words import visible_text
from yabby.core.secrets import Secrets
from yabby.importers.openclaw.event_builder import EventBuilder, calls_in
from yabby.importers.openclaw.forwards import ForwardDetector
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.senders import Senders
from yabby.importers.openclaw.session_routing import ARCHIVE_PREFIX, SessionRouter, TargetSession, is_unattended
from yabby.importers.openclaw.source_home import SourceHome
from yabby.importers.openclaw.transcripts import SourceSession, TranscriptRef, live_branch
from yabby.importers.openclaw.user_messages import SourceMessage, has_others_words, mentions_forward, text_of, unwrap
from yabby.importers.report import pluralize
from yabby.importers.target import ImportTarget, fingerprint

_KEEP = "Keep OpenClaw's home if you want them."


@dataclass
class _Turn:
    """A user's message, with all that follows it up to the next."""

    at: datetime
    said: SourceMessage | None = None
    entries: list[tuple[datetime, JsonNode]] = field(default_factory=list)
    resets: bool = False
    summary: str | None = None
    summarised_at: datetime | None = None
    """Of a compaction that kept the conversation from here on."""

    @property
    def is_idle(self) -> bool:
        """A heartbeat or the like that had nothing to tell."""
        replies = (text_of(x["message"]["content"]) for _, x in self.entries if _role(x) == "assistant")
        return bool(self.said and self.said.is_routine) and not any(map(visible_text, replies))

    @property
    def is_answered(self) -> bool:
        last = next((x for _, x in reversed(self.entries) if _role(x)), JsonNode())
        return _role(last) == "assistant" and not calls_in(last["message"])

    @property
    def hidden_context(self) -> str:
        """What only the model was shown. It is not imported."""
        return "\n".join(text_of(x["content"] or x["message"]["content"]) for _, x in self.entries if not _is_shown(x))

    @property
    def has_unseen_input(self) -> bool:
        """The model read other people's words or a file with the message, and the import leaves them out."""
        return bool(self.said and (self.said.is_a_reply or self.said.has_media)) or has_others_words(
            self.hidden_context
        )

    @property
    def has_outside_text(self) -> bool:
        is_relayed = self.said and (self.said.context or self.said.is_mixed or self.said.may_be_forwarded)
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
        self, source: SourceHome, people: Senders, config: Config, secrets: Secrets, target: ImportTarget
    ) -> None:
        self._source, self._people, self._config, self._secrets, self._target = source, people, config, secrets, target
        self._main_key = source.config["session"]["mainKey"].text().lower() or "main"
        self._left: Counter[str] = Counter()
        self._forwards, self._unsure = ForwardDetector(source), 0
        self._reached: dict[str, float] = {}
        """By transcript, the time of the newest entry that has been imported."""
        for name, time in (each.split(" until ") for each in target.marks if " until " in each):
            self._reached[name] = max(float(time), self._reached.get(name, 0))
        self._ends = set(target.marks)

    def carry(self, sessions: list[SourceSession]) -> None:
        report, known = self._source.report, 0
        for session in sessions:
            if is_unattended(session):
                self._left["unattended"] += 1
            elif session.agent.name in self._config.agents:
                with report.trying(f"The conversation {session.key} of {session.agent.name}"):
                    known += self._carry(session)
        if known:
            report.did("conversations", f"{known:,}", is_new=False)
        if number := self._left["unattended"]:
            what = f"{pluralize(number, 'session')} of jobs, heartbeats, webhooks and sub-agents"
            report.left(what, "Nobody talks in them, and they would crowd out the rest in a search", _KEEP)
        if number := self._left["idle"]:
            report.left(
                pluralize(number, "silent turn"), "They are heartbeats and the like with nothing to tell", _KEEP
            )
        if number := self._left["calls"]:
            what = f"{pluralize(number, 'tool call')} in groups and guests' chats"
            report.left(what, "They may hold private things, which such a chat does not get in yabby", _KEEP)
        if number := self._left["crossed"]:
            why = "Someone else was waiting for an answer in the same session, and it may have been meant for them"
            report.left(f"{pluralize(number, 'answer')} in guests' chats", why, _KEEP)
        if number := self._left["pictures"]:
            report.left(f"{pluralize(number, 'picture')} in conversations", "Only text is imported", _KEEP)
        if self._unsure:
            report.notes.append(
                f"OpenClaw does not show whether you typed or forwarded {pluralize(self._unsure, 'message')}, so yabby "
                "takes no orders from them. Say again any standing instruction that you gave in a chat app."
            )

    def _carry(self, session: SourceSession) -> bool:
        """Returns whether all of it was there already."""
        audience = SessionRouter(session, self._config.settings, self._people, self._main_key)
        told: dict[TargetSession, EventBuilder] = {}
        had = [_name(session, each) in self._reached for each in session.windows]
        newest = max((at for at, each in enumerate(had) if each), default=0)
        marks = [
            mark
            for at, window in enumerate(session.windows)
            for mark in self._retell(session, window, audience, told, is_late=at < newest and not had[at])
        ]
        store, ends, items = self._target.store, [], []
        with store.transaction():
            for place, retelling in told.items():
                retelling.end_turn(is_last=True)
                self._left["calls"] += retelling.hidden_calls
                if retelling.messages:
                    key, length = self._free(session.agent.name, place)
                    fresh = [(retelling.events[0][0], ConversationStarted())] * bool(length)
                    events = [*([] if retelling.is_continuation else fresh), *retelling.events]
                    store.add_history(session.agent.name, key, place.public, events)
                    ends.append(fingerprint("session", session.agent.name, key, str(length + len(events))))
                    items.append((place, key, retelling.messages))
            store.mark([*marks, *ends])
        self._ends.update(ends)
        for place, key, messages in items:
            self._tell(session, place, key, messages)
        return not items and any(had)

    def _tell(self, session: SourceSession, place: TargetSession, key: str, messages: int) -> None:
        report, name = self._source.report, f"{key} of {session.agent.name}"
        report.did("conversation", f"{name}, {pluralize(messages, 'message')}")
        if key != place.key:
            report.notes.append(f"You have already talked in {place.key}, so OpenClaw's messages are in {name}.")
        elif key.startswith(ARCHIVE_PREFIX):
            why = "its app was not imported, it is unknown whose it was, or what followed it came earlier"
            report.notes.append(f"No chat goes on in {name}: {why}.")

    def _free(self, agent: str, place: TargetSession) -> tuple[str, int]:
        """A session that is empty, or that only imports have written to, with its length."""
        aside = place.aside.key
        for key in chain([place.key, aside], (f"{aside}:{n}" for n in count(2))):
            length, public = self._target.store.extent(agent, key)
            is_ours = not length or fingerprint("session", agent, key, str(length)) in self._ends
            if is_ours and (public == place.public or not (length or public)):
                break
        return key, length

    def _retell(
        self,
        session: SourceSession,
        window: TranscriptRef,
        audience: SessionRouter,
        told: dict[TargetSession, EventBuilder],
        is_late: bool,
    ) -> Iterator[str]:
        """Yields the mark of how far it has come. `is_late` says that a newer window came in an earlier import."""
        branch, name = live_branch(self._source, session, window), _name(session, window)
        start = next((x for each in branch if (x := each["timestamp"].time())), session.updated)
        turns, reached = _turns(branch, start), self._reached.get(name, -1)
        if not session.key and any(x.said.text.startswith("[cron:") for x in turns[:2] if x.said):
            self._left["unattended"] += 1
            return
        for turn in turns:
            self._note_forwarding(turn, audience)
        is_shared = any(audience.is_a_strangers(each.said) for each in turns if each.said)
        (place, is_owners), newest = audience.place(None, is_shared), reached
        begun: set[TargetSession] = set()
        """The sessions that have had a turn since the last reset."""
        earlier: set[TargetSession] = set()
        """Those of them that had one in an earlier import."""
        summaries: list[_Turn] = []
        summarised: dict[TargetSession, int] = {}
        waiting: set[TargetSession] = set()
        """Those whose message has had no answer yet."""
        is_tainted = has_outside_text = False
        for turn in turns:
            is_tainted |= has_outside_text  # the model had read it, even if it now goes to another session, or to none
            has_outside_text = turn.has_outside_text or bool(turn.said and audience.is_a_strangers(turn.said))
            if turn.resets:
                begun, earlier, summaries, summarised = set(), set(), [], {}
                waiting, is_tainted = set(), False
            if turn.summarised_at and turn.summarised_at.timestamp() > reached:
                summaries.append(turn)
            if turn.said:
                place, is_owners = audience.place(turn.said, is_shared)
            place = place.aside if is_late else place
            is_crossed = place.public and bool(waiting - {place})
            waiting = set() if turn.is_answered else waiting | ({place} if turn.said else set())
            entries = [(at, entry) for at, entry in turn.entries if at.timestamp() > reached]
            said = turn.said if turn.at.timestamp() > reached else None
            newest = max(newest, turn.at.timestamp(), *(at.timestamp() for at, _ in entries))
            if not (said or entries):
                earlier.update([place] if turn.said or turn.entries else [])
                continue
            if turn.is_idle:
                self._left["idle"] += 1
                continue
            if place not in told:
                told[place] = EventBuilder(place.public, self._config.timezone, self._secrets.mask)
            retelling = told[place]
            if place in earlier or (turn.said and not said):
                if not retelling.events:
                    retelling.go_on()
            elif place not in begun:
                retelling.reset(turn.at)
            begun.add(place)
            if len(summaries) > summarised.get(place, 0):
                is_alone = begun | earlier == {place} and not is_shared  # else it sums up other people's turns too
                retelling.compact(turn.at, summaries[-1].summary if is_alone else None)
                summarised[place] = len(summaries)
            if said:
                retelling.message(turn.at, said, is_owners)
                self._unsure += is_owners and said.may_be_forwarded
            if is_tainted or turn.has_unseen_input:
                retelling.taint()
            self._left["crossed"] += is_crossed and bool(entries)
            for at, entry in [] if is_crossed else entries:
                self._entry(retelling, at, entry)
        for each in begun:
            if len(summaries) > summarised.get(each, 0):
                is_alone = begun | earlier == {each} and not is_shared
                told[each].compact(summaries[-1].at, summaries[-1].summary if is_alone else None)
        if not (begun or earlier):  # nothing has been said since the last reset
            for retelling in told.values():
                retelling.reset(turns[-1].at)
        if branch and newest > reached:
            self._left["pictures"] += sum(
                x["type"].value == "image" for y in branch for x in y["message"]["content"].each()
            )
            yield f"{name} until {newest!r}"

    def _note_forwarding(self, turn: _Turn, audience: SessionRouter) -> None:
        if not (said := turn.said) or said.is_mixed or said.is_routine:
            return
        app = audience.chat_app_of(said, has_chat_apps=bool(self._source.config["channels"]))
        if mentions_forward(turn.hidden_context):
            turn.said = replace(said, is_mixed=True)
        elif app is not None and not self._forwards.rules_out(app, said):
            turn.said = replace(said, may_be_forwarded=True)

    def _entry(self, retelling: EventBuilder, at: datetime, entry: JsonNode) -> None:
        message, role = entry["message"], _role(entry)
        if role == "assistant":
            retelling.reply(at, message)
        elif role in ("toolResult", "tool"):
            retelling.result(at, message)
        elif role == "bashExecution":
            retelling.note(at, f"$ {message['command'].text()}\n{message['output'].text()}")
        elif _is_shown(entry):
            retelling.note(at, text_of(entry["content"] or message["content"]) or entry["summary"].text())


def _name(session: SourceSession, window: TranscriptRef) -> str:
    return fingerprint("transcript", session.agent.id, window.id)

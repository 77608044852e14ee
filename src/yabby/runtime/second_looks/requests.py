"""`OwnerRequest`: finds out what the owner's message has asked for, when the gate would otherwise ask them again."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from yabby.core.events import Event, MessageReceived, NoticeGiven, Outcome, RequestRead, ToolFinished, ToolStarted
from yabby.core.language.hints.messages import may_change_a_job, plainly_asks_to_send
from yabby.core.language.sentences import own_words
from yabby.core.memory import SelfFiles
from yabby.core.notices import Notice
from yabby.core.policy.requested import RequestedActions, may_be_requested
from yabby.core.second_look import requests
from yabby.core.tool import ToolError
from yabby.core.values import Action, Call, Label
from yabby.runtime.agent import Agent
from yabby.runtime.second_looks.caller import SecondLooks
from yabby.store.journal import Journal

EARLIER_MESSAGES = 2

_WRITTEN_ALREADY = (
    "Your version was not written. yabby has itself saved what the owner asked for, in {names}, and has told them. "
    "Go on. Only if something that they asked for is missing there, repeat this very call, and they are asked."
)


@dataclass
class OwnerRequest:
    _agent: Agent
    _journal: Journal
    _looks: SecondLooks

    def allowed(self) -> RequestedActions:
        state = self._journal.state
        if not (state.turn.requested and (messages := self._messages())):
            return RequestedActions()
        just_read = _pages_read(each.started for each in state.turn.calls if each.started)
        # A page from an earlier turn can be sent to only if the owner types it again, with a word such as "post".
        typed_again = requests.addresses_in(messages[-1:]) if plainly_asks_to_send(messages[-1]) else []
        pages_read = {*(each for each in self._all_pages_read() if each not in typed_again), *just_read}
        return RequestedActions(state.turn.requested, messages[-1], pages_read, just_read)

    async def read_for(self, action: Action) -> list[Event]:
        """Return the events of the look that could spare a card for the action, unless it has been taken."""
        question = "self_files" if self._is_on_a_self_file(action) else "permits"
        messages = self._messages()
        if not messages or self._agent.public or question in self._journal.state.turn.requests_read:
            return []
        if question == "self_files":
            return await self._write_self_files(messages)
        read = await self._read_permits(action, messages) if may_be_requested(action) else None
        if read and self._messages() != messages:  # the owner wrote again during the look, so it allows nothing
            return [RequestRead(question="permits")]
        return [read] if read else []

    def result_in_place_of(self, call: Call) -> ToolFinished | None:
        """Return a result for a write to a self file, if the look has made the owner's change already."""
        turn = self._journal.state.turn
        if not turn.self_files_written or not self._is_self_file(self._path_of(call)):
            return None
        if any(x.result and (x.call.name, x.call.arguments) == (call.name, call.arguments) for x in turn.calls):
            return None
        text = _WRITTEN_ALREADY.format(names=" and ".join(turn.self_files_written))
        return ToolFinished(call_id=call.id, outcome=Outcome.OK, text=text, label=Label.OWNER)

    async def _read_permits(self, action: Action, messages: list[str]) -> RequestRead | None:
        addresses = requests.addresses_to_ask_about(messages, self._all_pages_read())
        jobs = self._agent.reminder_jobs.described() if may_change_a_job(messages[-1]) else {}
        if not requests.has_a_target(action, addresses, jobs):
            return None
        answer = await self._looks.ask(requests.permit_look(messages, addresses, jobs))
        permits = dict.fromkeys(requests.permits_of(answer, addresses, jobs, messages[-1])) if answer else {}
        return RequestRead(question="permits", permits=tuple(permits))

    async def _write_self_files(self, messages: list[str]) -> list[Event]:
        self_files = self._agent.services[SelfFiles]
        before, written = await self_files.read(), dict[str, str]()
        answer = await self._looks.ask(requests.self_file_look(messages[-1], before))
        await self._agent.hold.until_released()
        if not answer or self._messages() != messages:
            return [RequestRead(question="self_files")]
        for name, text in requests.edited_files(answer, before, messages[-1]).items():
            with suppress(ToolError):  # the model's own call then asks the owner
                written[name] = await self_files.replace(name, before[name], text)
        notices = [Notice("Changed {name}, as you asked:\n{lines}", name=x, lines=written[x]) for x in written]
        read = RequestRead(question="self_files", written=tuple(written.items()))
        return [read, *(NoticeGiven(text=each) for each in notices)]

    def _messages(self) -> list[str]:
        """Return the owner's last few messages without what they quote, unless an older one is being worked on.

        A newer message may have taken an older request back.
        """
        own = [each for each in self._journal.events if isinstance(each, MessageReceived) and each.by_owner]
        is_newest = own and own[-1] is self._journal.state.message
        return [own_words(each.text) for each in own[-1 - EARLIER_MESSAGES :]] if is_newest else []

    def _all_pages_read(self) -> list[str]:
        return _pages_read(each for each in self._journal.events if isinstance(each, ToolStarted))

    def _is_on_a_self_file(self, action: Action) -> bool:
        return bool(action.rewrite) and self._is_self_file(action.target)

    def _is_self_file(self, path: str) -> bool:
        self_files = self._agent.services.find(SelfFiles)
        return bool(path and self_files and self_files.includes(path))

    @staticmethod
    def _path_of(call: Call) -> str:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return str(json.loads(call.arguments, strict=False)["path"]) if call.name in ("write", "edit") else ""
        return ""


def _pages_read(calls: Iterable[ToolStarted]) -> list[str]:
    return [each.action.link or each.action.target for each in calls if each.action.link or each.action.verb == "fetch"]

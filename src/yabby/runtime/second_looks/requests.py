"""`OwnerRequest`: finds out what the owner's message has asked for, when the gate would otherwise ask them again."""

import json
from contextlib import suppress
from dataclasses import dataclass

from yabby.core.events import Event, MessageReceived, NoticeGiven, Outcome, RequestRead, ToolFinished, ToolStarted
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
        fetched = {each.action.link for each in self._journal.events if isinstance(each, ToolStarted)}
        in_this_turn = {each.started.action.link for each in state.turn.calls if each.started}
        pages_read = (fetched - set(requests.addresses_in(messages[-1:]))) | in_this_turn
        return RequestedActions(state.turn.requested, "\n".join(messages), list(filter(None, pages_read)))

    async def read_for(self, action: Action) -> list[Event]:
        """Return the events of the look that could spare a card for the action, unless it has been taken."""
        state = self._journal.state
        message, question = state.message, "self_files" if self._is_on_a_self_file(action) else "permits"
        if not (message and message.by_owner) or self._agent.public or question in state.turn.requests_read:
            return []
        if question == "self_files":
            return await self._write_self_files()
        read = await self._read_permits(action) if may_be_requested(action) else None
        if read and self._journal.state.message is not message:  # a newer message may have taken the request back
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

    async def _read_permits(self, action: Action) -> RequestRead | None:
        messages = self._messages()
        addresses, jobs = requests.addresses_in(messages), self._agent.reminder_jobs.described()
        if not requests.has_a_target(action, addresses, jobs):
            return None
        answer = await self._looks.ask(requests.permit_look(messages, addresses, jobs))
        permits = dict.fromkeys(requests.permits_of(answer, addresses, jobs, messages[-1])) if answer else {}
        return RequestRead(question="permits", permits=tuple(permits))

    async def _write_self_files(self) -> list[Event]:
        self_files, messages = self._agent.services[SelfFiles], self._messages()
        before, written = await self_files.read(), dict[str, str]()
        answer = await self._looks.ask(requests.self_file_look(messages, before))
        await self._agent.hold.until_released()
        if not answer:
            return [RequestRead(question="self_files")]
        for name, text in requests.edited_files(answer, before, messages).items():
            with suppress(ToolError):  # the model's own call then asks the owner
                written[name] = await self_files.replace(name, before[name], text)
        notices = [Notice("Changed {name}, as you asked:\n{lines}", name=x, lines=written[x]) for x in written]
        read = RequestRead(question="self_files", written=tuple(written.items()))
        return [read, *(NoticeGiven(text=each) for each in notices)]

    def _messages(self) -> list[str]:
        """Return the owner's message that is being worked on, after the few that came before it."""
        own = [each for each in self._journal.events if isinstance(each, MessageReceived) and each.by_owner]
        end = next((at + 1 for at, each in enumerate(own) if each is self._journal.state.message), 0)
        return [each.text for each in own[max(0, end - 1 - EARLIER_MESSAGES) : end]]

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

"""The one way that a tool gets to act: parsed, judged by the gate, journalled, and wrapped in snapshots."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import count

from yabby.core.cards import EXPIRES_AFTER
from yabby.core.events import (
    ApprovalRequested,
    CallRefused,
    ModelConsulted,
    NoticeGiven,
    Outcome,
    ToolFinished,
    ToolStarted,
)
from yabby.core.file_guard import NOT_AGAIN, NoCopyError
from yabby.core.gate import Decision, Policy, Verdict, decide
from yabby.core.kit import Barred, ScriptCalls
from yabby.core.not_yet import says_not_yet
from yabby.core.protocols import Clock
from yabby.core.steps import RunTool, refusing
from yabby.core.text import one_line
from yabby.core.tool import CallKey, ChangeNumber, Conversation, Gate, Meter, Output, OutputBudget, Tool, ToolError
from yabby.core.values import Action, Call, Effect, Label, Permit, Usage
from yabby.runtime import destroying, offering
from yabby.runtime.agent import Agent
from yabby.runtime.file_step import Aftermath, CallFacts, FileStep
from yabby.runtime.protected_files import refused_attempts
from yabby.runtime.seen_files import has_seen
from yabby.store import Journal
from yabby.workspace.file_view import FileView

MAX_RESULT_BYTES = 32_000
CAN_WAIT = "[If that is not finished yet, do not give up and do not only promise to look: call wait, then look again.]"

MAX_SCRIPT_CALLS, MAX_SCRIPT_DEPTH = 1_000, 3
MAX_BYTES_FOR_A_SCRIPT = 1_000_000

_KEPT_OF_A_SCRIPTS_CALL = 1_000
_NOT_FOR_SCRIPTS = ("wait", "sessions_spawn")
_LEAVING = (Effect.REACH_OUT, Effect.IRREVERSIBLE)
_HOLDS_A_SECRET = "Not run: it holds a secret. Only the http tool sends those, by name."
_CANNOT_BE_KEPT = "Not run: it holds a secret, so it cannot be kept for the owner's approval."
_NOT_ABOUT_NOW = ("memory_search", "sessions_history", "web_search", "cron", "find_tools")

log = logging.getLogger(__name__)


class Caller:
    def __init__(
        self,
        agent: Agent,
        journal: Journal,
        clock: Clock,
        append: Callable[..., None],
        spent: Callable[[], Usage | None] = lambda: None,
    ) -> None:
        """A sub-agent has `spent` what its parent's turn and all of that turn's sub-agents have."""
        self._agent, self._journal, self._clock, self._append = agent, journal, clock, append
        self._spent = spent

    async def perform(self, call: Call, step: RunTool) -> None:
        """`call` is the step's call as the model wrote it, before any secret in it was masked."""
        now = self._journal.standing
        message = now.message.text if now.message and now.message.by_owner else ""
        conversation = Conversation(
            step.context, now.links, message, self._agent.rules(), bool(step.approved), now.task
        )
        aftermath, outcome, output = Aftermath(), Outcome.OK, None
        try:
            tool, action = await self._parse(call, conversation, depth=0)
            action = destroying.as_approved(action, step.approved, self._agent.secrets.masked)
            if NOT_AGAIN in action.destroys:
                raise ToolError(destroying.RUN_IN_PART, Label.OWNER)
            if not step.approved:
                offering.check_for_a_twin(self._agent.toolbox.kit, tool, self._journal)
            if not (started := self._judge(call, step, tool, action, conversation)):
                return
            async with self._snapshots(tool, action, conversation) as aftermath:
                await self._journal.until_writable()
                self._append(started)
                own = _ScriptCalls(self, conversation, count(1))
                output = await self._run(call, tool, action, conversation, own, aftermath)
        except ToolError as error:
            output, outcome = Output(str(error), error.label, seen=error.seen), Outcome.ERROR
        finally:  # also after a stop, which may come when the tool has finished and its snapshot has not
            await self._journal.until_writable()
            self._tell_of(aftermath)
            if aftermath.no_copy and call == step.call:
                can_run_again = _can_run_again(tool, action, aftermath)
                asked = destroying.question(action, aftermath.no_copy, conversation.rules, can_run_again)
                self._hold_back(call, tool, *asked)
            elif aftermath.no_copy:
                self._finish(call, Outcome.ERROR, Output(_CANNOT_BE_KEPT, Label.OWNER), aftermath)
            elif output:
                self._finish(call, outcome, output, aftermath)

    async def perform_for_a_script(self, call: Call, conversation: Conversation, own: "_ScriptCalls") -> Output:
        """It is journalled like any call, and enters no prompt. A script cannot wait for an answer, so where the gate
        would ask, the script is ended."""
        agent, aftermath = self._agent, Aftermath()
        tool, action = await self._parse(call, conversation, own.depth)
        if tool.name in _NOT_FOR_SCRIPTS:
            raise ToolError(f"A script cannot call {tool.name}.")
        if agent.secrets.masked(call) != call and action.effect in _LEAVING:
            raise ToolError(_HOLDS_A_SECRET)
        verdict = self._verdict(tool, action, conversation, None)
        facts = {"call_id": call.id, "tool": tool.name, "action": action, "reason": verdict.reason}
        if verdict.decision is not Decision.ALLOW:
            what = one_line(str(action), 200)
            if verdict.decision is Decision.ASK:
                advice = "Make that call yourself, and they are asked. If they allow the like too, so may the script."
                raise Barred(f"It needs the owner's approval to {what}, because {verdict.reason}. {advice}")
            self._append(CallRefused.model_validate(facts), _refusal_notice(action, verdict))
            raise Barred(f"It may not {what}, because {verdict.reason}. Do not try it another way.")
        outcome, output = Outcome.OK, None
        try:
            async with self._snapshots(tool, action, conversation) as aftermath:
                self._append(ToolStarted.model_validate({**facts, "recovery": tool.recovery}))
                output = await self._run(call, tool, action, conversation, own, aftermath)
        except ToolError as error:
            output, outcome = Output(str(error), error.label), Outcome.ERROR
            if not aftermath.no_copy:
                raise
        finally:
            self._tell_of(aftermath)
            if output:
                text = one_line(self.mask(output.text), _KEPT_OF_A_SCRIPTS_CALL)
                finished = ToolFinished(call_id=call.id, outcome=outcome, text=text, label=Label.UNTRUSTED)
                self._append(finished, *([NoticeGiven(text=output.notice)] if output.notice else []))
        if aftermath.no_copy:
            raise Barred(f"{aftermath.no_copy} Make that call yourself, and the owner is asked.")
        if aftermath.remarks:
            raise Barred(f"{' '.join(aftermath.remarks)} The owner has been told. Do not try it another way.")
        return replace(output, text=self.mask(output.text))

    def mask(self, text: str) -> str:
        return self._agent.project_secrets.secrets.mask(self._agent.secrets.mask(text))

    async def _run(
        self, call: Call, tool: Tool, action: Action, conversation: Conversation, own: "_ScriptCalls", after: Aftermath
    ) -> Output:
        """It notes in `after` if the call has met a file that it may not destroy."""
        services = self._services(call, tool, conversation, own.depth) | {Action: action, CallKey: CallKey(call.id)}
        services |= {ScriptCalls: own, Meter: self._meter(), ChangeNumber: ChangeNumber(after.change_set)}
        guard = self._agent.workspace.guard
        try:
            with _tool_faults(call):
                output = await self._agent.toolbox.run(tool, services)
        except ToolError as error:
            after.no_copy = (
                error if isinstance(error, NoCopyError) else refused_attempts(guard, str(error), has_failed=True)
            )
            raise
        finally:
            after.has_run_a_command = bool(guard.attempts)
        after.no_copy = None if action.lingers else refused_attempts(guard, output.text, has_failed=False)
        return output

    def _services(self, call: Call, tool: Tool, conversation: Conversation, depth: int) -> dict[type, object]:
        """The services that differ from call to call. `depth` counts the scripts through which the call comes."""
        agent, gate = self._agent, self._gate(tool, conversation)
        budget = OutputBudget(MAX_BYTES_FOR_A_SCRIPT if depth else min(MAX_RESULT_BYTES, agent.window() // 2))
        # A script has no prompt, and what it writes is its author's business.
        seen = (lambda name, data: True) if depth else partial(has_seen, call.id, self._journal.events, agent.secrets)

        def decision(action: Action) -> Decision:
            return self._verdict_on(action.verb, action, conversation).decision

        view = FileView(
            agent.workspace, agent.keeper.approved, agent.secrets, agent.project_secrets, decision, budget, seen
        )
        return {Conversation: conversation, Gate: gate, OutputBudget: budget, FileView: view}

    def _gate(self, tool: Tool, conversation: Conversation) -> Gate:
        wary = replace(conversation, label=Label.UNTRUSTED)
        return Gate(lambda action: self._verdict(tool, action, wary, None).decision is Decision.ALLOW)

    def _meter(self) -> Meter:
        """Limits are otherwise checked before each model call, and one reply can hold hundreds of tool calls."""

        def require_room() -> None:
            agent, turn = self._agent, self._journal.standing.turn
            if ((self._spent() or turn.usage).cost or 0) >= agent.limits.cost:
                raise ToolError(f"Not run: the turn has spent its ${agent.limits.cost:.2f}.", Label.OWNER)
            if turn.unattended and agent.paused_until():
                raise ToolError("Not run: the day's cap on unattended work is reached.", Label.OWNER)

        def record(purpose: str, model: str, asked: str, usage: Usage) -> None:
            self._append(ModelConsulted(purpose=purpose, model=model, usage=usage, asked=asked))

        return Meter(require_room, record)

    def _tell_of(self, aftermath: Aftermath) -> None:
        told = [NoticeGiven(text=each) for each in aftermath.remarks]
        if aftermath.put_back_in:
            again = f"To have it without that answer: /undo {aftermath.put_back_in}"
            told.append(NoticeGiven(text=f"What the command had changed so far was put back until you answer. {again}"))
        if told := told + [NoticeGiven(text=str(card), approval=card.id) for card in aftermath.cards]:
            self._append(*told)

    def _finish(self, call: Call, outcome: Outcome, output: Output, aftermath: Aftermath) -> None:
        if aftermath.remarks:  # they name files, and a command chose those names
            remarks = f"[{' '.join(aftermath.remarks)} The owner has been told. Do not try it another way.]"
            output = replace(output, text=f"{output.text}\n{remarks}", label=Label.UNTRUSTED)
        now = self._journal.standing
        tool = started.tool if call.id in now.open and (started := now.open[call.id].started) else ""
        notices = [NoticeGiven(text=output.notice, public=tool == "cron")] if output.notice else []
        if output.deferred:  # one line says that it waits, however often it looks in between
            has_waited = any(x.deferred and x.deferred.until for x in now.turn.calls)
            self._append(output.deferred, *([] if has_waited or now.task else notices))
            return
        can_wait = "wait" in self._agent.toolbox.tools and tool not in _NOT_ABOUT_NOW
        if can_wait and output.label is Label.UNTRUSTED and says_not_yet(output.text):
            output = replace(output, text=f"{output.text}\n{CAN_WAIT}")
        facts = {name: getattr(output, name) for name in ("images", "links", "label", "seen")}
        facts["text"] = self._agent.project_secrets.secrets.mask(output.text)
        self._append(ToolFinished(call_id=call.id, outcome=outcome, **facts), *notices)

    async def _parse(self, call: Call, conversation: Conversation, depth: int) -> tuple[Tool, Action]:
        agent = self._agent
        if mask := agent.secrets.mask_in(call.arguments) or agent.project_secrets.secrets.mask_in(call.arguments):
            problem = f"Not run: {mask} only stands in for a secret, and would take the real one's place."
            raise ToolError(f"{problem} Leave that line alone, for instance by using edit.", Label.OWNER)
        with _tool_faults(call):
            tool = await agent.toolbox.load(call.name, call.arguments)
            return tool, agent.toolbox.action(tool, self._services(call, tool, conversation, depth))

    def _judge(
        self, call: Call, step: RunTool, tool: Tool, action: Action, conversation: Conversation
    ) -> ToolStarted | None:
        """Journals a refusal or a question. Otherwise it returns the event to commit just before the tool acts."""
        if call != step.call and action.effect in _LEAVING:
            raise ToolError(_HOLDS_A_SECRET, Label.OWNER)
        verdict = self._verdict(tool, action, conversation, step.approved)
        if verdict.decision is Decision.ALLOW:
            return ToolStarted(
                call_id=call.id, tool=tool.name, action=action, reason=verdict.reason, recovery=tool.recovery
            )
        if verdict.decision is Decision.ASK and call != step.call:
            raise ToolError(_CANNOT_BE_KEPT, Label.OWNER)
        self._hold_back(call, tool, action, verdict)
        return None

    def _hold_back(self, call: Call, tool: Tool, action: Action, verdict: Verdict) -> None:
        """Journal the refusal, or the question to the owner."""
        facts = {"call_id": call.id, "tool": tool.name, "action": action, "reason": verdict.reason}
        if verdict.decision is Decision.REFUSE:
            refused = CallRefused.model_validate(facts)
            self._append(*refusing(self._journal.standing, refused), _refusal_notice(action, verdict))
        else:
            asking = {"grantable": verdict.grantable, "expires": self._clock.now() + EXPIRES_AFTER}
            arguments = tool.model_dump_json(exclude_unset=True, by_alias=True)
            self._append(ApprovalRequested.model_validate({**facts, **asking, "arguments": arguments}))

    def _verdict(self, tool: Tool, action: Action, conversation: Conversation, approved: Action | None) -> Verdict:
        name = tool.kin if tool.kin in self._agent.always_ask else tool.name
        return self._verdict_on(name, action, conversation, approved)

    def _verdict_on(
        self, tool: str, action: Action, conversation: Conversation, approved: Action | None = None
    ) -> Verdict:
        policy = Policy(self._agent.always_ask, conversation.rules, self._grants(), conversation.links)
        return decide(tool, self._agent.secrets.masked(action), conversation.label, policy, approved)

    def _grants(self) -> list[Permit]:
        now = self._journal.standing
        return [*self._agent.grants(), *now.turn.permits, *(now.task.permits if now.task else ())]

    def _snapshots(
        self, tool: Tool, action: Action, conversation: Conversation
    ) -> AbstractAsyncContextManager[Aftermath]:
        agent = self._agent
        if action.effect is Effect.LOOK or not tool.changes_files:
            return nullcontext(Aftermath())

        def change_set() -> int:
            message = self._journal.standing.message
            title = one_line(message.text if message else "", 100)
            return agent.keeper.new_change_set("turn", title, self._journal.turn_key)

        turn = self._journal.standing.turn
        approved = {*action.destroys, *destroying.approved_in(turn)}
        facts = CallFacts(
            action=agent.secrets.masked(action),
            conversation=conversation,
            change_set=change_set,
            lasts=agent.has_background,
            may_destroy=destroying.allowance(approved, self._grants(), conversation.rules),
            earlier=[each.started.action.target for each in turn.calls if each.started],
        )
        step = FileStep(agent.keeper, facts, agent.project_secrets)
        return step.around_call()


class _ScriptCalls:
    """A script can read anything in the workspace, so its calls are judged as after a stranger's text."""

    def __init__(self, caller: Caller, conversation: Conversation, made: Iterator[int], depth: int = 0) -> None:
        self._caller, self._conversation, self._made, self.depth = caller, conversation, made, depth
        self._links: set[str] = set()

    def vouch_for(self, links: Iterable[str]) -> None:
        self._links.update(links)

    async def call(self, name: str, arguments: str) -> Output:
        if next(self._made) > MAX_SCRIPT_CALLS or self.depth >= MAX_SCRIPT_DEPTH:
            raise Barred(f"A script may make {MAX_SCRIPT_CALLS:,} calls, and scripts nest {MAX_SCRIPT_DEPTH} deep.")
        links = {*self._conversation.links, *self._links}
        conversation = replace(self._conversation, label=Label.UNTRUSTED, links=links, approved=False, message="")
        own = _ScriptCalls(self._caller, conversation, self._made, self.depth + 1)
        try:
            output = await self._caller.perform_for_a_script(Call(name=name, arguments=arguments), conversation, own)
        except ToolError as error:
            raise type(error)(self._caller.mask(str(error))) from None
        self._links.update(output.links)
        return output


def _can_run_again(tool: Tool, action: Action, after: Aftermath) -> bool:
    """Whether the call has left no effect behind. A network request or a script's own calls cannot be put back."""
    acts_only_on_files = tool.name == "exec" and not action.sites
    return after.is_put_back and (acts_only_on_files or not after.has_run_a_command)


def _refusal_notice(action: Action, verdict: Verdict) -> NoticeGiven:
    return NoticeGiven(text=f"Refused to {one_line(str(action), 200)}, because {verdict.reason}.")


@contextmanager
def _tool_faults(call: Call) -> Iterator[None]:
    """A bug in a tool fails that call, and not the turn."""
    try:
        yield
    except ToolError:
        raise
    except Exception as error:
        log.exception("%s failed", call.name)
        raise ToolError(f"{call.name} failed: {type(error).__name__}: {error}. Try another way.") from error

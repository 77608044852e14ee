"""`ToolExecutor`: the one path of a tool call. It parses the call, asks the gate, journals, and takes snapshots."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from yabby.core.events import ModelConsulted, NoticeGiven, ToolStarted
from yabby.core.file_guard import NoCopyError
from yabby.core.notices import Notice
from yabby.core.policy.gate import Decision, Policy, Verdict, decide
from yabby.core.protocols import Clock
from yabby.core.services import Services
from yabby.core.text import one_line
from yabby.core.tool import CallKey, ChangeNumber, Conversation, Gate, Meter, Output, OutputBudget, Tool, ToolError
from yabby.core.values import Action, Call, Effect, Label, Permit, Usage
from yabby.runtime.agent import Agent
from yabby.runtime.calls.seen_files import has_seen, is_named_by_the_owner
from yabby.runtime.changes import destroy_approvals
from yabby.runtime.changes.file_step import FileStep
from yabby.runtime.changes.protected_files import refused_attempts
from yabby.runtime.changes.review import CallFacts, ChangeReview
from yabby.runtime.second_looks.requests import OwnerRequest
from yabby.runtime.tools.extensions import ScriptCalls
from yabby.store.journal import Journal
from yabby.workspace.file_view import FileView

MAX_RESULT_BYTES = 32_000
MAX_BYTES_FOR_A_SCRIPT = 1_000_000

_OUTWARD_EFFECTS = (Effect.REACH_OUT, Effect.IRREVERSIBLE, Effect.SETUP)
_REVERTED_FOR_NOW = (
    "What the command had changed so far was put back until you answer. To have it without that answer: /undo {id}"
)
_HAS_CHANGED = "Not run: what it would do has changed since the owner was asked. Call it again, for a new card."
_HOLDS_A_SECRET = "Not run: it holds a secret. Only the http tool sends those, by name."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JudgedCall:
    call_id: str
    tool: Tool
    action: Action
    verdict: Verdict

    def event_fields(self) -> dict[str, Any]:
        """Return the fields that every event about a verdict has."""
        return {"call_id": self.call_id, "tool": self.tool.name, "action": self.action, "reason": self.verdict.reason}

    def refusal_notice(self) -> NoticeGiven:
        what, why = one_line(str(self.action), 200), self.verdict.reason
        return NoticeGiven(text=Notice("Refused to {what}, because {why}.", what=what, why=why))


@dataclass
class Execution:
    """One call on its way through the executor, which fills in the last four fields as it goes."""

    call: Call
    conversation: Conversation
    script_calls: ScriptCalls
    """The service through which a script makes calls of its own."""
    holds_secret: bool
    approved: Action | None = None
    is_from_a_script: bool = False

    judged: JudgedCall | None = None
    review: ChangeReview = field(default_factory=ChangeReview)
    output: Output | None = None
    error: ToolError | None = None


@dataclass
class ToolExecutor:
    agent: Agent
    journal: Journal
    clock: Clock
    append: Callable[..., None]
    request: OwnerRequest
    _spent: Callable[[], Usage | None]
    """A function that returns what a sub-agent's parent turn and all of that turn's sub-agents have used, or None."""

    async def execute(
        self, execution: Execution, check: Callable[[Tool, Action], None], finish: Callable[[Execution], None]
    ) -> None:
        """Run the call if the gate allows it.

        `check` sees the call before the gate does, and can raise `ToolError`. `finish` journals the outcome. It is also
        called after a stop, which may come when the tool has finished and its snapshot has not.
        """
        try:
            while not await self._attempt(execution, check):
                self._report(execution.review)
                execution.judged, execution.review = None, ChangeReview()
                await self.agent.hold.until_released()
        except ToolError as error:
            execution.error = error
            execution.output = Output(str(error), error.label, notice=error.notice, seen=error.seen)
        finally:
            await self.journal.until_writable()
            self._report(execution.review)
            finish(execution)

    async def _attempt(self, execution: Execution, check: Callable[[Tool, Action], None]) -> bool:
        """Judge the call, and run it if it is allowed. Return False if it must wait, since the work is on hold."""
        execution.judged = judged = await self.judge(execution, check)
        if judged.verdict.decision is not Decision.ALLOW:
            return True

        def is_held() -> bool:
            return judged.action.effect is not Effect.LOOK and self.agent.hold.holds_calls()

        if is_held():
            return False
        async with self._snapshots(judged.tool, judged.action, execution.conversation) as execution.review:
            await self.journal.until_writable()
            if is_held():  # the owner has written during the snapshot
                return False
            self.append(ToolStarted(**judged.event_fields(), recovery=judged.tool.recovery))
            execution.output = await self._run(execution, judged.tool, judged.action)
        return True

    def mask(self, text: str) -> str:
        return self.agent.project_secrets.secrets.mask(self.agent.secrets.mask(text))

    async def judge(self, execution: Execution, check: Callable[[Tool, Action], None]) -> JudgedCall:
        """Parse the call and ask the gate, without running it. Raises `ToolError`."""
        agent, call = self.agent, execution.call
        with _tool_faults(call):
            tool = await agent.toolbox.load(call.name, call.arguments)
            mask = agent.secrets.mask_in(call.arguments) or agent.project_secrets.secrets.mask_in(call.arguments)
            if mask and not tool.takes_masks:
                problem = f"Not run: {mask} only stands in for a secret, and would take the real one's place."
                raise ToolError(f"{problem} Leave that line alone, for instance by using edit.", Label.OWNER)
            if execution.is_from_a_script and not tool.for_scripts:  # before `action`, which may fetch something
                raise ToolError(f"A script cannot call {tool.name}.")
            described = self._services(execution, tool).call(tool.action)
            action = await described if inspect.isawaitable(described) else described
        action = destroy_approvals.as_approved(action, execution.approved, agent.secrets.masked)
        check(tool, action)
        if action.effect is Effect.SETUP and execution.approved not in (None, agent.secrets.masked(action)):
            raise ToolError(_HAS_CHANGED, Label.OWNER)  # a second card for this call would fit the first one's buttons
        if execution.holds_secret and action.effect in _OUTWARD_EFFECTS:
            raise ToolError(_HOLDS_A_SECRET, Label.OWNER)
        verdict = self._verdict(tool, action, execution.conversation, execution.approved)
        return JudgedCall(call.id, tool, action, verdict)

    async def _run(self, execution: Execution, tool: Tool, action: Action) -> Output:
        """Run the tool, and note in the review whether it has met a file that it may not destroy."""
        review, guard, services = execution.review, self.agent.workspace.guard, self._services(execution, tool)
        services[Action], services[CallKey], services[Meter] = action, CallKey(execution.call.id), self._meter()
        services[ScriptCalls], services[ChangeNumber] = execution.script_calls, ChangeNumber(review.change_set)
        try:
            with _tool_faults(execution.call):
                result = await services.call(tool.run)
        except NoCopyError as error:
            review.no_copy = error
            raise
        except ToolError as error:
            review.no_copy = refused_attempts(guard, str(error), has_failed=True)
            raise
        finally:
            review.has_run_a_command = bool(guard.attempts)
        output = result if isinstance(result, Output) else Output(result)
        review.no_copy = None if action.lingers else refused_attempts(guard, output.text, has_failed=False)
        return output

    def _services(self, execution: Execution, tool: Tool) -> Services:
        """Open a scope with the services that differ from call to call."""
        agent, conversation, is_script = self.agent, execution.conversation, execution.is_from_a_script
        budget = OutputBudget(MAX_BYTES_FOR_A_SCRIPT if is_script else min(MAX_RESULT_BYTES, agent.window() // 2))

        def seen(name: str, data: bytes) -> bool:
            # A script has no prompt, so it may overwrite a file that the model has not seen.
            return is_script or has_seen(execution.call.id, self.journal.events, agent.secrets, name, data)

        def decision(action: Action) -> Decision:
            return self._verdict_on(action.verb, action, conversation).decision

        def is_trusted_name(name: str) -> bool:
            return is_named_by_the_owner(name, self.journal.events)

        workspace, approved = agent.workspace, agent.tracker.approved
        view = FileView(
            workspace, approved, agent.secrets, agent.project_secrets, decision, budget, seen, is_trusted_name
        )
        untrusted = replace(conversation, label=Label.UNTRUSTED)
        gate = Gate(lambda action: self._verdict(tool, action, untrusted, None).decision is Decision.ALLOW)
        return agent.services.open_scope({Conversation: conversation, Gate: gate, OutputBudget: budget, FileView: view})

    def _meter(self) -> Meter:
        """Return a meter for paid tools. One reply can hold hundreds of calls, so each call checks the limits."""

        def require_budget() -> None:
            agent, turn = self.agent, self.journal.state.turn
            if ((self._spent() or turn.usage).cost or 0) >= agent.limits.cost:
                raise ToolError(f"Not run: the turn has spent its ${agent.limits.cost:.2f}.", Label.OWNER)
            if turn.unattended and agent.paused_until():
                raise ToolError("Not run: the day's cap on unattended work is reached.", Label.OWNER)

        def record(purpose: str, model: str, asked: str, usage: Usage) -> None:
            self.append(ModelConsulted(purpose=purpose, model=model, usage=usage, asked=asked))

        return Meter(require_budget, record)

    def verdict(self, context: Label, tool: str, action: Action) -> Verdict:
        """Judge an action that a reply asks for without a call. `context` is the reply's label."""
        conversation = Conversation(context, self.journal.state.links, "", self.agent.rules(), approved=False)
        return self._verdict_on(tool, action, conversation)

    def _verdict(self, tool: Tool, action: Action, conversation: Conversation, approved: Action | None) -> Verdict:
        name = tool.policy_alias if tool.policy_alias in self.agent.always_ask else tool.name
        return self._verdict_on(name, action, conversation, approved)

    def _verdict_on(
        self, tool: str, action: Action, conversation: Conversation, approved: Action | None = None
    ) -> Verdict:
        state = self.journal.state
        requested, was_told_to_stop = self.request.allowed(), state.turn.was_told_to_stop
        is_unattended = bool(state.message and (state.message.unattended or state.message.task))
        rules, links = conversation.rules, conversation.links
        policy = Policy(self.agent.always_ask, rules, self._grants(), links, requested, was_told_to_stop, is_unattended)
        return decide(tool, self.agent.secrets.masked(action), conversation.label, policy, approved)

    def _grants(self) -> list[Permit]:
        state = self.journal.state
        return [*self.agent.grants(), *state.turn.permits, *(state.task.permits if state.task else ())]

    def _snapshots(
        self, tool: Tool, action: Action, conversation: Conversation
    ) -> AbstractAsyncContextManager[ChangeReview]:
        agent = self.agent
        if action.effect is Effect.LOOK or not tool.changes_files:
            return nullcontext(ChangeReview())

        def change_set() -> int:
            message = self.journal.state.message
            title = one_line(message.text if message else "", 100)
            return agent.tracker.new_change_set("turn", title, self.journal.turn_key)

        turn = self.journal.state.turn
        approved = {*action.destroys, *destroy_approvals.approved_in(turn)}
        facts = CallFacts(
            action=agent.secrets.masked(action),
            conversation=conversation,
            change_set=change_set,
            lasts=agent.background.is_running,
            may_destroy=destroy_approvals.destroy_permission(approved, self._grants(), conversation.rules),
            earlier=[each.started.action.target for each in turn.calls if each.started],
        )
        return FileStep(agent.tracker, facts, agent.project_secrets).around_call()

    def _report(self, review: ChangeReview) -> None:
        events = [NoticeGiven(text=each) for each in review.remarks]
        if review.revert_change_set:
            events.append(NoticeGiven(text=Notice(_REVERTED_FOR_NOW, id=review.revert_change_set)))
        if events := events + [NoticeGiven(text=card.notice, approval=card.id) for card in review.cards]:
            self.append(*events)


@contextmanager
def _tool_faults(call: Call) -> Iterator[None]:
    """Turn a bug in a tool into a `ToolError`, so that the call fails and the turn goes on."""
    try:
        yield
    except ToolError:
        raise
    except Exception as error:
        log.exception("%s failed", call.name)
        raise ToolError(f"{call.name} failed: {type(error).__name__}: {error}. Try another way.") from error

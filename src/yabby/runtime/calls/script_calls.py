"""`ScriptCaller`: runs the tool calls that one of the agent's own scripts makes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from yabby.core.events import CallRefused, NoticeGiven, Outcome, ToolFinished
from yabby.core.policy.gate import Decision
from yabby.core.text import one_line
from yabby.core.tool import Conversation, Output, ToolError
from yabby.core.values import Call, Label
from yabby.runtime.calls.executor import Execution, ToolExecutor
from yabby.runtime.tools.extensions import ScriptAborted, ScriptCalls

MAX_SCRIPT_CALLS, MAX_SCRIPT_DEPTH = 1_000, 3
_JOURNALLED_CHARACTERS = 1_000


@dataclass
class ScriptCaller(ScriptCalls):
    """The caller of a script's tool calls, which are journalled like any other and enter no prompt.

    A script can read anything in the workspace, so its calls are judged as if they followed a stranger's text. A script
    cannot wait for an answer, so it is ended where the gate would ask.
    """

    _executor: ToolExecutor
    _conversation: Conversation
    _numbers: Iterator[int] = field(default_factory=lambda: count(1))
    _depth: int = 0
    _links: set[str] = field(default_factory=set)

    def vouch_for(self, links: Iterable[str]) -> None:
        self._links.update(links)

    async def call(self, name: str, arguments: str) -> Output:
        if next(self._numbers) > MAX_SCRIPT_CALLS or self._depth >= MAX_SCRIPT_DEPTH:
            limits = f"A script may make {MAX_SCRIPT_CALLS:,} calls, and scripts nest {MAX_SCRIPT_DEPTH} deep."
            raise ScriptAborted(limits)
        executor, call = self._executor, Call(name=name, arguments=arguments)
        links = {*self._conversation.links, *self._links}
        conversation = Conversation(
            Label.UNTRUSTED, links, "", self._conversation.rules, False, self._conversation.task
        )
        nested = ScriptCaller(executor, conversation, self._numbers, self._depth + 1)
        holds_secret = executor.agent.secrets.masked(call) != call
        execution = Execution(call, conversation, nested, holds_secret, is_from_a_script=True)
        await executor.execute(execution, lambda *_: None, self._finish)
        if error := _error_of(execution):
            raise type(error)(executor.mask(str(error)))
        assert execution.output
        self._links.update(execution.output.links)
        return replace(execution.output, text=executor.mask(execution.output.text))

    def _finish(self, execution: Execution) -> None:
        executor, judged, output = self._executor, execution.judged, execution.output
        if judged and judged.verdict.decision is Decision.REFUSE:
            executor.append(CallRefused(**judged.event_fields()), judged.refusal_notice())
        elif judged and output:
            outcome = Outcome.ERROR if execution.error else Outcome.OK
            text = one_line(executor.mask(output.text), _JOURNALLED_CHARACTERS)
            finished = ToolFinished(
                call_id=judged.call_id,
                outcome=outcome,
                text=text,
                label=Label.UNTRUSTED,
                is_put_back=bool(execution.review.remarks),
            )
            executor.append(finished, *([NoticeGiven(text=output.notice)] if output.notice else []))


def _error_of(execution: Execution) -> ToolError | None:
    judged, review = execution.judged, execution.review
    if judged and judged.verdict.decision is not Decision.ALLOW:
        what, why = one_line(str(judged.action), 200), judged.verdict.reason
        if judged.verdict.decision is Decision.REFUSE:
            return ScriptAborted(f"It may not {what}, because {why}. Do not try it another way.")
        advice = "Make that call yourself, and they are asked. If they allow the like too, so may the script."
        return ScriptAborted(f"It needs the owner's approval to {what}, because {why}. {advice}")
    if review.no_copy:
        return ScriptAborted(f"{review.no_copy} Make that call yourself, and the owner is asked.")
    if review.remarks and not execution.error:
        return ScriptAborted(f"{' '.join(review.remarks)} The owner has been told. Do not try it another way.")
    return execution.error

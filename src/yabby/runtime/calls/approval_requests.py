"""Builds the request for the owner's approval: one for a call and those after it that would ask too."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from yabby.core.cards import EXPIRES_AFTER
from yabby.core.events import ApprovalRequested
from yabby.core.notices import Notice
from yabby.core.policy.gate import Decision
from yabby.core.policy.untrusted_sources import with_untrusted_sources
from yabby.core.tool import ToolError
from yabby.core.values import Call, ListedCall
from yabby.runtime.calls.executor import Execution, JudgedCall, ToolExecutor

MAX_CALLS_ON_A_CARD = 10

_FILE_HAS_CHANGED = Notice("the file has changed since you were first asked, so your yes no longer fits")
_ACTION_HAS_CHANGED = Notice("what it would do has changed since you were first asked, so your yes no longer fits")


async def approval_request(executor: ToolExecutor, execution: Execution, judged: JudgedCall) -> ApprovalRequested:
    calls = [judged]
    with suppress(ToolError):  # that call fails by itself when its turn comes
        for call in _calls_after(executor, judged.call_id)[: MAX_CALLS_ON_A_CARD - 1]:
            following = await executor.judge(replace(execution, call=call, approved=None), lambda *_: None)
            # A second change to one file can be shown only once the first has been made.
            has_a_diff = not following.action.rewrite or all(x.action.target != following.action.target for x in calls)
            if following.verdict.decision is not Decision.ASK or not has_a_diff:
                break
            calls.append(following)
    request = request_for(executor, calls)
    if not (execution.approved and executor.journal.state.open_calls[judged.call_id].approved):
        return request
    changed = _FILE_HAS_CHANGED if judged.action.rewrite or judged.action.carries else _ACTION_HAS_CHANGED
    return request.model_copy(update={"reason": Notice.joined("; ", [changed, request.reason])})


def request_for(executor: ToolExecutor, calls: Sequence[JudgedCall]) -> ApprovalRequested:
    first, *others = calls
    reason = Notice.joined("; ", dict.fromkeys(each.verdict.reason for each in calls))
    if any(each.verdict.is_for_untrusted_text or each.verdict.names_sources for each in calls):
        reason = with_untrusted_sources(reason, executor.journal.events)
    return ApprovalRequested(
        call_id=first.call_id,
        tool=first.tool.name,
        action=first.action,
        reason=reason,
        arguments=_arguments(first),
        grantable=all(each.verdict.grantable for each in calls),
        expires=executor.clock.now() + EXPIRES_AFTER,
        number=executor.agent.next_card_number(),
        others=tuple(ListedCall(call_id=x.call_id, action=x.action, arguments=_arguments(x)) for x in others),
    )


def _calls_after(executor: ToolExecutor, call_id: str) -> list[Call]:
    """Return the calls that follow in the same reply. A reply that was cut off may end in half a call."""
    asking = executor.journal.state.open_calls[call_id]
    return [] if asking.reply.cut else asking.reply.calls[asking.position + 1 :]


def _arguments(call: JudgedCall) -> str:
    return call.tool.model_dump_json(exclude_unset=True, by_alias=True)

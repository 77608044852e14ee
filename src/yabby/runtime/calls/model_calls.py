"""Runs a tool call that the model has made, and journals its result, its refusal, or a question to the owner."""

from dataclasses import replace
from functools import partial

from yabby.core.events import CallRefused, NoticeGiven, Outcome, ToolFinished
from yabby.core.file_guard import NOT_REPEATABLE
from yabby.core.journal.steps import RunTool, refusal_events
from yabby.core.language.unfinished_results import says_not_yet
from yabby.core.policy.gate import Decision
from yabby.core.tool import Conversation, Output, Tool, ToolError
from yabby.core.values import Action, Call, Label
from yabby.runtime.calls.approval_requests import approval_request, request_for
from yabby.runtime.calls.executor import Execution, JudgedCall, ToolExecutor
from yabby.runtime.calls.script_calls import ScriptCaller
from yabby.runtime.changes import destroy_approvals
from yabby.runtime.changes.review import ChangeReview
from yabby.runtime.suggestions import check_for_duplicate

CAN_WAIT = "[If that is not finished yet, do not give up and do not only promise to look: call wait, then look again.]"
_CANNOT_BE_KEPT = "Not run: it holds a secret, so it cannot be kept for the owner's approval."


async def run_model_call(executor: ToolExecutor, call: Call, step: RunTool) -> None:
    """Run the step's call. `call` is that call as the model wrote it, before its secrets were masked."""
    agent, state = executor.agent, executor.journal.state
    if not step.approved and (result := executor.request.result_in_place_of(step.call)):
        executor.append(result)
        return
    message = state.message.text if state.message and state.message.by_owner else ""
    conversation = Conversation(
        step.context, state.links, message, agent.rules(), bool(step.approved), state.task, state.turn.messages_read
    )

    def check(tool: Tool, action: Action) -> None:
        if NOT_REPEATABLE in action.destroys:
            raise ToolError(destroy_approvals.RUN_IN_PART, Label.OWNER)
        if not step.approved:
            check_for_duplicate(agent.toolbox.extensions, tool, executor.journal)

    execution = Execution(call, conversation, ScriptCaller(executor, conversation), call != step.call, step.approved)
    await executor.execute(execution, check, partial(_finish, executor))
    if (judged := execution.judged) and _must_ask(execution):
        # If the look has something to say, the loop comes back to this call, and the gate decides afresh.
        events = await executor.request.read_for(judged.action) if judged.verdict.is_for_untrusted_text else []
        executor.append(*events or [await approval_request(executor, execution, judged)])


def _must_ask(execution: Execution) -> bool:
    judged = execution.judged
    is_asking = judged and judged.verdict.decision is Decision.ASK
    return bool(is_asking and not (execution.holds_secret or execution.review.no_copy))


def _finish(executor: ToolExecutor, execution: Execution) -> None:
    judged, review = execution.judged, execution.review
    if judged and review.no_copy:
        rules, can_run_again = execution.conversation.rules, _can_run_again(judged, review)
        action, verdict = destroy_approvals.question(judged.action, review.no_copy, rules, can_run_again)
        judged = replace(judged, action=action, verdict=verdict)
    if not judged or judged.verdict.decision is Decision.ALLOW:
        if execution.output:
            _record_result(executor, execution, Outcome.ERROR if execution.error else Outcome.OK, execution.output)
    elif execution.holds_secret and (review.no_copy or judged.verdict.decision is Decision.ASK):
        _record_result(executor, execution, Outcome.ERROR, Output(_CANNOT_BE_KEPT, Label.OWNER))
    elif judged.verdict.decision is Decision.REFUSE:
        refused = CallRefused(**judged.event_fields())
        executor.append(*refusal_events(executor.journal.state, refused), judged.refusal_notice())
    elif review.no_copy:
        executor.append(request_for(executor, [judged]))


def _can_run_again(judged: JudgedCall, review: ChangeReview) -> bool:
    """Whether the call has left no effect behind. A network request or a script's own calls cannot be reverted."""
    only_affected_files = judged.tool.only_affects_files and not judged.action.sites
    return review.is_reverted and (only_affected_files or not review.has_run_a_command)


def _record_result(executor: ToolExecutor, execution: Execution, outcome: Outcome, output: Output) -> None:
    agent, state = executor.agent, executor.journal.state
    if remarks := execution.review.remarks:  # remarks name files, and a command chose those names
        remark = f"[{' '.join(remarks)} The owner has been told. Do not try it another way.]"
        output = replace(output, text=f"{output.text}\n{remark}", label=Label.UNTRUSTED)
    notices = [NoticeGiven(text=output.notice, public=output.notice_is_public)] if output.notice else []
    if output.deferred:  # the owner is told once that the turn waits, however often it checks in between
        has_waited = any(each.deferred and each.deferred.until for each in state.turn.calls)
        executor.append(output.deferred, *([] if has_waited or state.task else notices))
        return
    may_change = not execution.judged or execution.judged.tool.reports_live_state
    if may_change and "wait" in agent.toolbox.tools and output.label is Label.UNTRUSTED and says_not_yet(output.text):
        output = replace(output, text=f"{output.text}\n{CAN_WAIT}")
    fields = {name: getattr(output, name) for name in ("images", "links", "label", "seen")}
    fields |= {"is_put_back": bool(remarks), "call": output.next_call}
    text = agent.project_secrets.secrets.mask(output.text)
    executor.append(ToolFinished(call_id=execution.call.id, outcome=outcome, text=text, **fields), *notices)

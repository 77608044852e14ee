"""The `status` tool."""

from typing import ClassVar

from yabby.core.notices import Notice
from yabby.core.tool import Conversation, Output, OutputBudget, Tool
from yabby.core.values import Action, Effect, Recovery
from yabby.features.status.agent_status import AgentStatus
from yabby.features.status.outside_text import LEFT_OUT, OutsideText

_WHY_LEFT_OUT = (
    f"{LEFT_OUT} stands for text that the owner did not write. If you need it, cron gives jobs' names and runs, and "
    "the owner has /status, /approvals and the web app."
)


class ShowStatus(Tool):
    """Show your own state now: model, tokens used and cost spent today, chat apps (channels) and their faults, jobs,
    heartbeat, recent runs, waits, grants, open approvals, time zone and version."""

    name: ClassVar[str] = "status"
    recovery: ClassVar[Recovery] = Recovery.REPEAT
    overridable: ClassVar[bool] = True
    reports_live_state: ClassVar[bool] = False

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, verb="look at", target=Notice("its own status"))

    async def run(self, status: AgentStatus, conversation: Conversation, budget: OutputBudget) -> Output:
        # The lists are shortened until all fits, so that a small model still gets every heading.
        for most in (20, 5, 1):
            outside = OutsideText(conversation.label)
            text = "\n".join([*status.lines(outside, most), *([_WHY_LEFT_OUT] if outside.has_left_out else [])])
            if len(text.encode()) <= budget:
                break
        return Output(text.encode()[:budget].decode(errors="ignore"), outside.label)

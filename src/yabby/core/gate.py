"""The one place that decides whether a tool call may go ahead. Tools only describe what they would do."""

from collections.abc import Collection
from dataclasses import dataclass

from yabby.core.values import Action, Effect, Label

_RISKS = {
    Effect.SELF: "it changes a file that instructs the agent",
    Effect.REACH_OUT: "it sends something out of this computer",
    Effect.IRREVERSIBLE: "it cannot be undone",
}


@dataclass(frozen=True)
class Verdict:
    allowed: bool
    """If not, the owner is asked."""
    reason: str


def decide(
    tool: str, action: Action, context: Label, *, always_ask: Collection[str] = (), approved: Action | None = None
) -> Verdict:
    """Judge `action`, proposed by a model whose prompt had the label `context`.

    An approval covers only the action that the owner was shown. If a link was moved meanwhile, it asks again.
    """
    if approved == action:
        return Verdict(True, "the owner approved it")
    if tool in always_ask or "*" in always_ask:
        return Verdict(False, f"the settings say to ask before every {tool}")
    if action.effect is Effect.LOOK:
        return Verdict(True, "it only looks")
    if action.effect is Effect.UNDOABLE:
        return Verdict(True, "it stays within the workspace")
    risk = action.caution or _RISKS[action.effect]
    if action.effect is Effect.IRREVERSIBLE:
        return Verdict(False, risk)
    if context is Label.OWNER:
        return Verdict(True, "the conversation holds only the owner's text")
    return Verdict(False, f"{risk}, and the conversation holds text that is not the owner's")

"""The one place that decides whether a tool call may go ahead. Tools only describe what they would do."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import product

from yabby.core.links import on_site
from yabby.core.notices import Notice
from yabby.core.policy.requested import RequestedActions
from yabby.core.policy.rules import Rule, notification_of
from yabby.core.values import Action, Effect, Label, Permit

_RISKS = {
    Effect.SELF: Notice("it changes what instructs the agent"),
    Effect.REACH_OUT: Notice("it sends something out of this computer"),
    Effect.IRREVERSIBLE: Notice("it cannot be undone"),
    Effect.SETUP: Notice("it changes how yabby is set up"),
}
_WILDCARD_GRANTS = {"fetch": ("fetch",), "browse": ("browse", "fetch")}
"""The verbs of the grants that can cover all sites below a name, each with the verbs that it allows."""


class Decision(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    REFUSE = "refuse"


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: str
    grantable: bool = False
    """Whether the owner can answer for more than this one call."""
    is_for_untrusted_text: bool = False
    """Whether it asks only because the conversation holds text that is not the owner's."""
    names_sources: bool = False
    """Whether its card says where such text came from, although it would ask without that text too."""


@dataclass(frozen=True)
class Policy:
    """The owner's settings, rules, grants and latest request, and the links that the runtime has found."""

    always_ask: Collection[str] = ()
    rules: Sequence[Rule] = ()
    grants: Collection[Permit] = ()
    links: Collection[str] = ()
    requested: RequestedActions = field(default_factory=RequestedActions)
    was_told_to_stop: bool = False
    """Whether the turn answers a message with which the owner has stopped some work."""
    is_unattended: bool = False
    """Whether the turn answers a message that no person has sent, such as a webhook's."""


def decide(tool: str, action: Action, context: Label, policy: Policy, approved: Action | None = None) -> Verdict:
    """Judge `action`, proposed by a model whose prompt had the label `context`.

    An approval covers only the action that the owner was shown. If a link was moved meanwhile, it asks again.
    """
    ruled = rule_verdict(action, policy.rules)
    if ruled and ruled.decision is Decision.REFUSE:
        return ruled
    if approved == action:
        return Verdict(Decision.ALLOW, Notice("the owner approved it"))
    if action.effect is Effect.SETUP and policy.is_unattended:
        return Verdict(Decision.REFUSE, Notice("yabby's setup is changed only in a conversation with its owner"))
    if action.effect is Effect.SETUP:
        reasons = [action.caution or _RISKS[action.effect], *([ruled.reason] if ruled else [])]
        return Verdict(Decision.ASK, Notice.joined("; ", reasons), names_sources=context is Label.UNTRUSTED)
    if ruled:
        return ruled
    if tool in policy.always_ask or "*" in policy.always_ask:
        return Verdict(Decision.ASK, Notice("the settings say to ask before every {tool}", tool=tool))
    if action.effect is Effect.LOOK:
        return Verdict(Decision.ALLOW, Notice("it only looks"))
    if policy.was_told_to_stop:
        return Verdict(Decision.ASK, Notice("you have just asked it to stop"))
    if action.effect is Effect.UNDOABLE:
        return Verdict(Decision.ALLOW, Notice("it can be undone"))
    if context is Label.OWNER and action.effect is not Effect.IRREVERSIBLE:
        return Verdict(Decision.ALLOW, Notice("the conversation holds only the owner's text"))
    if action.effect is Effect.REACH_OUT and action.link in policy.links:
        return Verdict(Decision.ALLOW, Notice("the link came from the owner or from the web"))
    if action.effect is Effect.REACH_OUT and action.only_downloads:
        return Verdict(Decision.ALLOW, Notice("it can only download packages"))
    if action.effect is Effect.REACH_OUT and action.signs_in:
        return Verdict(Decision.ALLOW, Notice("it signs in to a site for which the owner has stored a secret"))
    grantable = bool(action.permits) and action.effect is not Effect.SELF
    if grantable and all(any(_covers(grant, each) for grant in policy.grants) for each in action.permits):
        return Verdict(Decision.ALLOW, Notice("a grant allows it ({grant})", grant=", ".join(map(str, action.permits))))
    if policy.requested.include(action):
        return Verdict(Decision.ALLOW, Notice("the owner's message asked for it"))
    reason = action.caution or _RISKS[action.effect]
    return Verdict(Decision.ASK, reason, grantable, is_for_untrusted_text=action.effect is not Effect.IRREVERSIBLE)


def rule_verdict(action: Action, rules: Sequence[Rule]) -> Verdict | None:
    """Return the verdict of the strictest rule that covers `action`. A rule that only may apply asks."""
    asking = None
    for rule, part in product(rules, [action, notification_of(action)] if action.notifies else [action]):
        if rule.predicate and (certainty := rule.predicate.covers(part)):
            if certainty == "surely" and rule.predicate.mode == "never":
                return Verdict(Decision.REFUSE, Notice("rule {id} forbids it: “{text}”", id=rule.id, text=rule.text))
            template = "rule {id} applies: “{text}”" if certainty == "surely" else "rule {id} may apply: “{text}”"
            asking = asking or Verdict(Decision.ASK, Notice(template, id=rule.id, text=rule.text))
    return asking


def _covers(grant: Permit, needed: Permit) -> bool:
    is_wider = needed.verb in _WILDCARD_GRANTS.get(grant.verb, ()) and on_site(needed.target, grant.target)
    return grant == needed or is_wider

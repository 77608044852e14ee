"""What one step on a page puts at stake, as far as can be told before it is taken, and the action for the gate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from yabby.core.language import risky_controls
from yabby.core.language.risky_controls import RiskyAction
from yabby.core.notices import Notice
from yabby.core.policy.gate import Decision, rule_verdict
from yabby.core.policy.rules import PAGE_STEP, SUBMISSION, Rule
from yabby.core.values import Action, Effect, Permit
from yabby.features.browser.inspection.page_snapshot import Element, PageSnapshot
from yabby.features.browser.inspection.request_intent import PageRequest
from yabby.features.browser.inspection.surroundings import ControlContext

_PRESSING = re.compile(r"(?:.*\+)?(?:(?:Numpad)?Enter|[\r\n])")
_SPACE = re.compile(r"(?:.*\+)?(?:Space| )")
_DELETING_KEY = re.compile(r"(?:.*\+)?(?:Delete|Backspace)")
_CHOICES = ("checkbox", "radio", "switch", "option", "tab", "listbox", "menuitemcheckbox", "menuitemradio")
_FIELDS = ("textbox", "searchbox", "combobox", "spinbutton", "slider")
_LONGEST_COMMAND = 30
_IN_RULES: dict[RiskyAction, str] = {"delete": "delete", "pay for": "spend"}


@dataclass(frozen=True)
class StepRisk:
    risk: RiskyAction | None = None
    """What the step does, so that it asks first."""
    suspected: RiskyAction | None = None
    """What it may do. The step is taken, and the requests that it causes are held."""
    is_likely: bool = False
    """The suspicion is strong, so plain GET requests are held too."""
    submits: bool = False
    """It submits something, and what that does cannot be told."""
    only_looks: bool = False
    is_an_answer: bool = False
    prepares: bool = False
    """It fills something in, and so leaves an open question as it is."""
    about: str = ""


def browse_action(site: str, verb: str = "browse", target: str = "", submits: bool = False) -> Action:
    """Anything that one grant for a site covers."""
    return Action(
        effect=Effect.REACH_OUT,
        verb=verb,
        target=target or site,
        sites=(site,),
        permits=(Permit(verb="browse", target=site),),
        opaque=True,
        subjects=(SUBMISSION if submits else PAGE_STEP,),
        caution=Notice(
            "it can send anything to {site}, and use any account that the agent's browser has there", site=site
        ),
    )


def irreversible_action(deed: RiskyAction, site: str, target: str = "") -> Action:
    changes = {
        "effect": Effect.IRREVERSIBLE,
        "permits": (Permit(verb=f"{deed} things on", target=site),),
        "caution": Notice(
            "{why}, which cannot be undone",
            why=Notice("by its words it would {verb} something on {site}", verb=deed, site=site),
        ),
    }
    return browse_action(site, f"{deed} something with", target).model_copy(update=changes)


def is_forbidden(deed: RiskyAction, site: str, rules: Sequence[Rule]) -> bool:
    verdict = rule_verdict(irreversible_action(deed, site), rules)
    return bool(verdict and verdict.decision is Decision.REFUSE)


def risks_under_rules(site: str, rules: Sequence[Rule]) -> set[RiskyAction]:
    """Those for which a rule makes every submit on `site` ask."""
    action = browse_action(site, submits=True)
    ruled = [x.predicate.deeds for x in rules if x.predicate and x.predicate.covers(action)]
    return {deed for deed, name in _IN_RULES.items() if any(name in each for each in ruled)}


def of_step(sight: PageSnapshot, element: Element, do: str, text: str, submit: bool) -> StepRisk:
    """`do`, `text` and `submit` are the call's arguments."""
    context = element.context or ControlContext(
        kind="choice" if element.role in _CHOICES else "field" if element.role in _FIELDS else "button"
    )
    is_pressed = submit if do == "type" else do == "press" and bool(_PRESSING.fullmatch(text))
    is_clicked = do in ("click", "download", "upload") or (do == "press" and bool(_SPACE.fullmatch(text)))
    if is_pressed or (is_clicked and context.kind == "button"):
        return _of_pressing(sight, element, context)
    if do == "press" and _DELETING_KEY.fullmatch(text) and context.kind != "field":
        return StepRisk(suspected="delete", is_likely=True)
    if do == "select" or (is_clicked and context.kind != "field"):
        if not risky_controls.begins_with_deleting(choice := text if do == "select" else element.name):
            return StepRisk(prepares=True)
        if context.acts_on_change:
            return StepRisk(risk="delete", about=choice)
        return StepRisk(suspected="delete", is_likely=True)
    return StepRisk(prepares=do in ("type", "hover") or is_clicked or text == "Tab")


def _of_pressing(sight: PageSnapshot, element: Element, context: ControlContext) -> StepRisk:
    """A link with a long name is a headline, and no command."""
    names = [context.button, *[element.name] * (context.kind == "button")]
    if element.href:
        link = PageRequest("GET", element.href)
        if link.only_asks:
            return StepRisk(only_looks=True)
        if link.risk and not context.opens:
            return StepRisk(risk=link.risk, about=context.about)
        names = [each for each in names if len(element.name.encode()) <= _LONGEST_COMMAND]
    is_an_answer = context.is_an_answer and not (element.href and not any(map(risky_controls.agrees, names)))
    begun = sight.begun.deed if sight.begun and is_an_answer and context.about in sight.begun.questions else None
    deed = (context.confirms if is_an_answer else None) or begun
    deed = deed or (context.submits if context.submits in ("delete", "pay for") else None)
    deed = deed or next(filter(None, map(risky_controls.risk_of_button, names)), None)
    if deed and (context.opens or element.name.endswith(("…", "..."))):
        return StepRisk(suspected=deed, is_likely=True)
    if deed:
        return StepRisk(risk=deed, is_an_answer=is_an_answer, about=context.about)
    if context.submits == "nothing" or element.role == "searchbox":
        return StepRisk(only_looks=True)
    suspected = "delete" if any(map(risky_controls.may_delete, names)) else context.suspected
    submits = context.submits == "something" or (is_an_answer and any(map(risky_controls.agrees, names)))
    return StepRisk(suspected=suspected, submits=submits and not context.opens, about=context.about)


def of_dialog(sight: PageSnapshot) -> StepRisk:
    """Of accepting the browser's own dialog."""
    text = sight.dialog or ""
    deed = risky_controls.risk_to_confirm(text, warnings_count=True) or risky_controls.risk_of_button(text)
    deed = deed or ("delete" if risky_controls.may_delete(text) else sight.begun.deed if sight.begun else None)
    return StepRisk(risk=deed, submits=not deed, is_an_answer=True)


def is_approved(sight: PageSnapshot, stake: StepRisk) -> bool:
    """Whether the step only confirms what the owner has just approved."""
    begun = sight.begun
    if not (begun and begun.is_approved and stake.is_an_answer and stake.risk == begun.deed):
        return False
    return (stake.about if sight.dialog is None else sight.dialog) in begun.questions

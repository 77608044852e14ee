"""Judges what a step on a page may do, before it is taken, and builds the action for the gate."""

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
from yabby.features.browser.inspection.surroundings import ControlContext, Kind

CLICKS = ("click", "double_click", "right_click")

_PRESSING = re.compile(r"(?:.*\+)?(?:(?:Numpad)?Enter|[\r\n])")
_SPACE = re.compile(r"(?:.*\+)?(?:Space| )")
_DELETING_KEY = re.compile(r"(?:.*\+)?(?:Delete|Backspace)")
_CHOICES = ("checkbox", "radio", "switch", "option", "tab", "listbox", "menuitemcheckbox", "menuitemradio")
_FIELDS = ("textbox", "searchbox", "combobox", "spinbutton", "slider")
_MAX_COMMAND = 30
_RULE_VERBS: dict[RiskyAction, str] = {"delete": "delete", "pay for": "spend"}


@dataclass(frozen=True)
class StepRisk:
    risk: RiskyAction | None = None
    """What the step does, so that it asks first."""
    suspected: RiskyAction | None = None
    """What it may do. The step is taken, and the requests that it causes are held."""
    is_likely: bool = False
    """Whether the suspicion is strong, so that plain GET requests are held too."""
    submits: bool = False
    """Whether it submits something with an unknown effect."""
    only_looks: bool = False
    is_an_answer: bool = False
    prepares: bool = False
    """Whether it only fills something in, and so leaves an open question as it is."""
    about: str = ""


def browse_action(site: str, verb: str = "browse", target: str = "", submits: bool = False) -> Action:
    """Return the action for anything that one grant for a site covers."""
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


def irreversible_action(risk: RiskyAction, site: str, target: str = "") -> Action:
    why = Notice("by its words it would {verb} something on {site}", verb=risk, site=site)
    caution = Notice("{why}, which cannot be undone", why=why)
    permit = Permit(verb=f"{risk} things on", target=site)
    changes = {"effect": Effect.IRREVERSIBLE, "permits": (permit,), "caution": caution}
    return browse_action(site, f"{risk} something with", target).model_copy(update=changes)


def is_forbidden(risk: RiskyAction, site: str, rules: Sequence[Rule]) -> bool:
    verdict = rule_verdict(irreversible_action(risk, site), rules)
    return bool(verdict and verdict.decision is Decision.REFUSE)


def risks_under_rules(site: str, rules: Sequence[Rule]) -> set[RiskyAction]:
    """Return the risks for which a rule makes every submit on `site` ask."""
    action = browse_action(site, submits=True)
    ruled = [x.predicate.deeds for x in rules if x.predicate and x.predicate.covers(action)]
    return {risk for risk, name in _RULE_VERBS.items() if any(name in each for each in ruled)}


def of_step(snapshot: PageSnapshot, element: Element, do: str, text: str, submit: bool) -> StepRisk:
    """Judge a step on an element. `do`, `text` and `submit` are the call's arguments."""
    kind: Kind = "choice" if element.role in _CHOICES else "field" if element.role in _FIELDS else "button"
    context = element.context or ControlContext(kind=kind)
    is_pressed = submit if do == "type" else do == "press" and bool(_PRESSING.fullmatch(text))
    is_clicked = do in (*CLICKS, "download", "upload") or (do == "press" and bool(_SPACE.fullmatch(text)))
    if is_pressed or (is_clicked and context.kind == "button"):
        return _of_pressing(snapshot, element, context)
    if do == "press" and _DELETING_KEY.fullmatch(text) and context.kind != "field":
        return StepRisk(suspected="delete", is_likely=True)
    if do == "select" or (is_clicked and context.kind != "field"):
        if not risky_controls.begins_with_deleting(choice := text if do == "select" else element.name):
            return StepRisk(prepares=True)
        if context.acts_on_change:
            return StepRisk(risk="delete", about=choice)
        return StepRisk(suspected="delete", is_likely=True)
    return StepRisk(prepares=do in ("type", "hover") or is_clicked or text == "Tab")


def is_harmless_to_click(snapshot: PageSnapshot, context: ControlContext) -> bool:
    """Whether a control that the gate has not seen neither deletes, pays, submits nor answers a question."""
    element = Element(role="clickable", name=context.button, site=snapshot.site, context=context)
    found = of_step(snapshot, element, "click", "", submit=False)
    return not (found.risk or found.suspected or found.submits or context.is_an_answer)


def _of_pressing(snapshot: PageSnapshot, element: Element, context: ControlContext) -> StepRisk:
    """Judge pressing a button or a link. A link with a long name is a headline, and no command."""
    names = [context.button, *([element.name] if context.kind == "button" else [])]
    if element.href:
        link = PageRequest("GET", element.href)
        if link.only_asks:
            return StepRisk(only_looks=True)
        if link.risk and not context.opens:
            return StepRisk(risk=link.risk, about=context.about)
        names = [each for each in names if len(element.name.encode()) <= _MAX_COMMAND]
    is_an_answer = context.is_an_answer and not (element.href and not any(map(risky_controls.agrees, names)))
    pending = snapshot.begun
    begun = pending.deed if pending and is_an_answer and context.about in pending.questions else None
    risk = (context.confirms if is_an_answer else None) or begun
    risk = risk or (context.submits if context.submits in ("delete", "pay for") else None)
    risk = risk or next(filter(None, map(risky_controls.risk_of_button, names)), None)
    if risk and (context.opens or element.name.endswith(("…", "..."))):
        return StepRisk(suspected=risk, is_likely=True)
    if risk:
        return StepRisk(risk=risk, is_an_answer=is_an_answer, about=context.about)
    if context.submits == "nothing" or element.role == "searchbox":
        return StepRisk(only_looks=True)
    suspected = "delete" if any(map(risky_controls.may_delete, names)) else context.suspected
    submits = context.submits == "something" or (is_an_answer and any(map(risky_controls.agrees, names)))
    return StepRisk(suspected=suspected, submits=submits and not context.opens, about=context.about)


def of_dialog(snapshot: PageSnapshot) -> StepRisk:
    """Judge accepting the browser's own dialog."""
    text = snapshot.dialog or ""
    risk = risky_controls.risk_to_confirm(text, warnings_count=True) or risky_controls.risk_of_button(text)
    risk = risk or ("delete" if risky_controls.may_delete(text) else snapshot.begun.deed if snapshot.begun else None)
    return StepRisk(risk=risk, submits=not risk, is_an_answer=True)


def is_approved(snapshot: PageSnapshot, assessment: StepRisk) -> bool:
    """Whether the step only confirms what the owner has just approved."""
    begun = snapshot.begun
    if not (begun and begun.is_approved and assessment.is_an_answer and assessment.risk == begun.deed):
        return False
    return (assessment.about if snapshot.dialog is None else snapshot.dialog) in begun.questions

"""Holds back a tab's requests that would delete or pay, until a call that the gate has allowed releases them."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from yabby.core.language.risky_controls import RiskyAction
from yabby.core.policy.rules import Rule
from yabby.core.text import fix_surrogates, one_line
from yabby.core.tool import Gate
from yabby.features.browser.inspection.page_snapshot import HeldRequestSummary, PendingConfirmation
from yabby.features.browser.inspection.request_intent import PageRequest
from yabby.features.browser.inspection.step_risk import StepRisk, irreversible_action, risks_under_rules

_MAX_HELD, _MAX_SHOWN, _MAX_PATHS = 1_000, 3, 5_000


@dataclass
class AllowedStep:
    """The model's latest step, which the tab's requests are taken to come from."""

    what: str = ""
    assessment: StepRisk = field(default_factory=lambda: StepRisk(only_looks=True))
    allowed: set[RiskyAction] = field(default_factory=set)
    approved: RiskyAction | None = None
    """The risk that the gate was told of."""
    may_submit: bool = False
    url: str = ""
    """The link that it follows, which has been judged with it."""
    is_running: bool = True
    has_left_the_page: bool = False
    has_acted: bool = False
    """Whether a request has gone out that may have done the deletion or payment."""


@dataclass
class _Held:
    request: PageRequest
    site: str
    risk: RiskyAction | None
    blocks_the_page: bool
    may_send: "asyncio.Future[bool]"


class HeldRequests:
    """The held requests of a tab and of the tabs that it opens."""

    def __init__(self) -> None:
        self.step = AllowedStep()
        self.gate: Gate | None = None
        self.rules: Sequence[Rule] = ()
        self.began_at = 0.0
        self.is_blocking = asyncio.Event()
        """An event that is set while the request for a new page is held. The old page cannot be read meanwhile."""
        self._held: list[_Held] = []
        self._routine: set[tuple[str, str]] = set()
        """The requests that the page makes unprompted, as when it polls or stores its layout."""
        self._begun: PendingConfirmation | None = None
        self._questions: Collection[str] = ()
        self._earlier_questions: Collection[str] = ()

    def __len__(self) -> int:
        return len(self._held)

    def begin(self, step: AllowedStep) -> None:
        """Start a step. What the last one left waiting is dropped, so that no approval of this one can release it."""
        self.drop()
        self.step, self.began_at = step, asyncio.get_running_loop().time()
        self._begun, self._earlier_questions = self._begun if step.assessment.prepares else None, self._questions

    def drop(self) -> None:
        self._resolve(self._held, may_send=False)

    def release(self, approved: RiskyAction | None, risks: Collection[RiskyAction]) -> None:
        """Send the approved requests, and the step's later ones of that kind, so that a bulk deletion asks once."""
        self.step.allowed.update(risks)
        self.step.approved, self.step.may_submit = approved, True
        released = [each for each in self._held if not each.risk or each.risk in risks]
        for each in released:
            self._record_sent(each.request, each.blocks_the_page)
        self._resolve(released, may_send=True)

    def _resolve(self, requests: Sequence[_Held], may_send: bool) -> None:
        for each in requests:
            if not each.may_send.done():
                each.may_send.set_result(may_send)
        self._held = [each for each in self._held if not each.may_send.done()]
        if not any(each.blocks_the_page for each in self._held):
            self.is_blocking.clear()

    def watches(self, site: str) -> bool:
        """Whether a request would be held even if it shows no risk itself."""
        step = self.step
        if step.has_left_the_page or step.allowed or step.assessment.only_looks:
            return False
        return bool(step.assessment.suspected or (not step.may_submit and risks_under_rules(site, self.rules)))

    def admit(self, request: PageRequest, site: str, is_a_new_page: bool = False) -> "asyncio.Future[bool]":
        """Return a future that says whether the request may be sent. A held request's is resolved later."""
        may_send, step = asyncio.get_running_loop().create_future(), self.step
        risk, is_a_submit = request.risk, self._is_a_submit(request)
        if not risk and self.watches(site) and (is_a_submit or self._is_a_suspect_reading(request)):
            risk, is_held = step.assessment.suspected, True
        else:
            is_held = bool(risk) and risk not in step.allowed
        if is_held and risk and self.gate and self.gate.allows(irreversible_action(risk, site)):
            is_held = not request.risk and not step.may_submit and bool(risks_under_rules(site, self.rules))
            risk = None
        if is_held and len(self._held) < _MAX_HELD:
            self._held.append(_Held(request, site, risk, is_a_new_page, may_send))
            if is_a_new_page:
                self.is_blocking.set()
            return may_send
        if not is_held:
            self._record_sent(request, is_a_new_page)
        may_send.set_result(not is_held)
        return may_send

    def _is_a_submit(self, request: PageRequest) -> bool:
        return request.sends and not (request.is_idle or self._is_routine(request))

    def _is_routine(self, request: PageRequest) -> bool:
        return (request.method, urlsplit(request.url).path) in self._routine

    def _is_a_suspect_reading(self, request: PageRequest) -> bool:
        step = self.step
        if request.sends or request.is_idle or not step.assessment.suspected:
            return False
        is_new = not self._is_routine(request) and request.url != step.url
        return request.mentions_deleting or (step.assessment.is_likely and step.is_running and is_new)

    def _record_sent(self, request: PageRequest, is_a_new_page: bool) -> None:
        """Record a request that is sent. A form's first submit may only fetch the page that asks, and a second acts."""
        step, is_a_submit = self.step, self._is_a_submit(request)
        is_its_own = request.stores_a_layout and step.has_left_the_page
        if len(self._routine) < _MAX_PATHS and (is_its_own or not (request.sends or is_a_new_page)):
            self._routine.add((request.method, urlsplit(request.url).path))
        may_only_ask = is_a_new_page and not step.assessment.is_an_answer
        step.has_acted |= bool(request.risk or is_a_submit) and not may_only_ask

    def waiting(self) -> HeldRequestSummary | None:
        if not self._held:
            return None
        first = min(self._held, key=lambda each: (not each.request.risk, not each.risk))
        alike = [first, *(each for each in self._held if each is not first and each.risk in (first.risk, None))]
        shown = ", ".join(one_line(str(each.request), 200) for each in alike[:_MAX_SHOWN])
        more = f" and {len(alike) - _MAX_SHOWN} more" if len(alike) > _MAX_SHOWN else ""
        after = f", after {self.step.what}" if self.step.what else ""
        return HeldRequestSummary(deed=first.risk, site=first.site, what=fix_surrogates(f"{shown}{more}{after}"))

    def begun(self, questions: Collection[str]) -> PendingConfirmation | None:
        """Return the deletion or payment, if any, that the page's present `questions` ask to confirm."""
        step, self._questions = self.step, questions
        risk = step.approved or step.assessment.suspected
        if step.assessment.prepares and self._begun and set(self._begun.questions) & set(questions):
            return self._begun
        new = tuple(each for each in questions if each not in self._earlier_questions)
        self._begun = None
        if risk and new and not step.has_acted and not step.assessment.prepares:
            self._begun = PendingConfirmation(deed=risk, questions=new, is_approved=bool(step.approved))
        return self._begun

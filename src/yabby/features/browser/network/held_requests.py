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

_MOST_HELD, _MOST_SHOWN, _MOST_PATHS = 1_000, 3, 5_000


@dataclass
class AllowedStep:
    """The model's latest, which the tab's requests are taken to come from."""

    what: str = ""
    stake: StepRisk = field(default_factory=lambda: StepRisk(only_looks=True))
    allowed: set[RiskyAction] = field(default_factory=set)
    approved: RiskyAction | None = None
    """The one that the gate was told of."""
    may_submit: bool = False
    url: str = ""
    """The link that it follows, which has been judged with it."""
    is_running: bool = True
    has_left_the_page: bool = False
    has_acted: bool = False
    """A request has gone out that may have done the deed."""


@dataclass
class _Held:
    request: PageRequest
    site: str
    risk: RiskyAction | None
    blocks_the_page: bool
    goes: "asyncio.Future[bool]"


class HeldRequests:
    """The tabs that a tab opens share it."""

    def __init__(self) -> None:
        self.step = AllowedStep()
        self.gate: Gate | None = None
        self.rules: Sequence[Rule] = ()
        self.began_at = 0.0
        self.is_blocking = asyncio.Event()
        """Set while the request for a new page is held. The old page cannot be read meanwhile."""
        self._held: list[_Held] = []
        self._routine: set[tuple[str, str]] = set()
        """What the page has asked for before, as when it polls, and where it stores its layout unprompted."""
        self._begun: PendingConfirmation | None = None
        self._questions: Collection[str] = ()
        self._earlier_questions: Collection[str] = ()

    def __len__(self) -> int:
        return len(self._held)

    def begin(self, step: AllowedStep) -> None:
        """What the last step left waiting is dropped, so that no approval of this one can release it."""
        self.drop()
        self.step, self.began_at = step, asyncio.get_running_loop().time()
        self._begun, self._earlier_questions = self._begun if step.stake.prepares else None, self._questions

    def drop(self) -> None:
        self._settle(self._held, goes=False)

    def release(self, approved: RiskyAction | None, deeds: Collection[RiskyAction]) -> None:
        """The rest of the step's requests of that kind go too, so that a deletion of many things asks once."""
        self.step.allowed.update(deeds)
        self.step.approved, self.step.may_submit = approved, True
        going = [each for each in self._held if not each.risk or each.risk in deeds]
        for each in going:
            self._note_going(each.request, each.blocks_the_page)
        self._settle(going, goes=True)

    def _settle(self, some: Sequence[_Held], goes: bool) -> None:
        for each in some:
            if not each.goes.done():
                each.goes.set_result(goes)
        self._held = [each for each in self._held if not each.goes.done()]
        if not any(each.blocks_the_page for each in self._held):
            self.is_blocking.clear()

    def watches(self, site: str) -> bool:
        """Whether a request that says nothing of itself would be held."""
        step = self.step
        if step.has_left_the_page or step.allowed or step.stake.only_looks:
            return False
        return bool(step.stake.suspected or (not step.may_submit and risks_under_rules(site, self.rules)))

    def admit(self, request: PageRequest, site: str, is_a_new_page: bool = False) -> "asyncio.Future[bool]":
        """Whether it may go. For one that is held, that is known only later."""
        goes, step = asyncio.get_running_loop().create_future(), self.step
        deed, is_a_submit = request.risk, self._is_a_submit(request)
        if not deed and self.watches(site) and (is_a_submit or self._is_a_suspect_reading(request)):
            deed, is_held = step.stake.suspected, True
        else:
            is_held = bool(deed) and deed not in step.allowed
        if is_held and deed and self.gate and self.gate.allows(irreversible_action(deed, site)):
            is_held = not request.risk and not step.may_submit and bool(risks_under_rules(site, self.rules))
            deed = None
        if is_held and len(self._held) < _MOST_HELD:
            self._held.append(_Held(request, site, deed, is_a_new_page, goes))
            if is_a_new_page:
                self.is_blocking.set()
            return goes
        if not is_held:
            self._note_going(request, is_a_new_page)
        goes.set_result(not is_held)
        return goes

    def _is_a_submit(self, request: PageRequest) -> bool:
        return request.sends and not (request.is_idle or self._is_routine(request))

    def _is_routine(self, request: PageRequest) -> bool:
        return (request.method, urlsplit(request.url).path) in self._routine

    def _is_a_suspect_reading(self, request: PageRequest) -> bool:
        step = self.step
        if request.sends or request.is_idle or not step.stake.suspected:
            return False
        is_new = not self._is_routine(request) and request.url != step.url
        return request.mentions_deleting or (step.stake.is_likely and step.is_running and is_new)

    def _note_going(self, request: PageRequest, is_a_new_page: bool) -> None:
        """A form's first submit may only fetch the page that asks. A second one acts."""
        step, is_a_submit = self.step, self._is_a_submit(request)
        is_its_own = request.stores_a_layout and step.has_left_the_page
        if len(self._routine) < _MOST_PATHS and (is_its_own or not (request.sends or is_a_new_page)):
            self._routine.add((request.method, urlsplit(request.url).path))
        may_only_ask = is_a_new_page and not step.stake.is_an_answer
        step.has_acted |= bool(request.risk or is_a_submit) and not may_only_ask

    def waiting(self) -> HeldRequestSummary | None:
        if not self._held:
            return None
        first = min(self._held, key=lambda each: (not each.request.risk, not each.risk))
        alike = [first, *(each for each in self._held if each is not first and each.risk in (first.risk, None))]
        shown = ", ".join(one_line(str(each.request), 200) for each in alike[:_MOST_SHOWN])
        more = f" and {len(alike) - _MOST_SHOWN} more" * (len(alike) > _MOST_SHOWN)
        after = f", after {self.step.what}" * bool(self.step.what)
        return HeldRequestSummary(deed=first.risk, site=first.site, what=fix_surrogates(f"{shown}{more}{after}"))

    def begun(self, questions: Collection[str]) -> PendingConfirmation | None:
        """Given the `questions` that the page now asks: the deletion or payment that they ask to confirm, if any."""
        step, self._questions = self.step, questions
        deed = step.approved or step.stake.suspected
        if step.stake.prepares and self._begun and set(self._begun.questions) & set(questions):
            return self._begun
        new = tuple(each for each in questions if each not in self._earlier_questions)
        is_open = new and not step.has_acted and not step.stake.prepares
        self._begun = (
            PendingConfirmation(deed=deed, questions=new, is_approved=bool(step.approved)) if deed and is_open else None
        )
        return self._begun

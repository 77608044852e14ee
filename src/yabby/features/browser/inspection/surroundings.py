"""Describes the form, dialog and text around a page's control, to judge whether using it deletes or pays."""

import re
from functools import cached_property
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel

from yabby.core.language import risky_controls
from yabby.core.language.risky_controls import RiskyAction
from yabby.core.text import fix_surrogates, one_line
from yabby.core.values import Value
from yabby.features.browser.inspection.request_intent import PageRequest

Kind = Literal["button", "field", "choice"]

_MAX_ABOUT = 400
_SIGN_IN_PATH = re.compile(r".*/(?:(?:wp-)?(?:log|sign)[-_]?(?:in|on)(?:\.\w+)?|sessions?)/?", re.I)


class ControlContext(Value):
    """What the page says around a control. A field or a choice has the context of the button that Enter presses."""

    kind: Kind = "button"
    button: str = ""
    submits: RiskyAction | Literal["something", "nothing"] | None = None
    """What its form does. A search or a login submits nothing that lasts."""
    confirms: RiskyAction | None = None
    """What the dialog or the page around it asks about."""
    is_an_answer: bool = False
    """Whether it answers a dialog or a question, and not with no."""
    suspected: RiskyAction | None = None
    opens: bool = False
    """Whether the markup shows that a dialog comes first."""
    acts_on_change: bool = False
    is_password: bool = False
    signs_in: bool = False
    """Whether it is a field or the main button of a form that only signs in."""
    about: str = ""
    """The page's words for what it acts on."""


class _Form(BaseModel):
    fields: list[tuple[str, str]]
    chosen: list[str]
    ticked: int
    has_card: bool
    is_login: bool
    has_only_credentials: bool
    is_marked_as_sign_in: bool
    is_search: bool

    @cached_property
    def deleting_choice(self) -> str:
        return next(filter(risky_controls.begins_with_deleting, self.chosen), "")


class _Control(BaseModel):
    kind: Kind
    button: str
    is_password: bool
    is_the_default: bool
    markup: str
    opens: bool
    acts_on_change: bool
    dialog: str | None
    near: str
    form: int | None
    method: str
    url: Annotated[str, AfterValidator(lambda url: urlsplit(url).geturl())]
    field: tuple[str, str] | None


def _signs_in(control: _Control, form: _Form) -> bool:
    """Neither the fields nor their markup are enough: a form that changes an account's settings can have the same."""
    goes_to_sign_in = bool(_SIGN_IN_PATH.fullmatch(urlsplit(control.url).path))
    is_meant = (form.is_marked_as_sign_in and goes_to_sign_in) or risky_controls.signs_in(control.button)
    return form.has_only_credentials and is_meant and control.is_the_default


class Surroundings(BaseModel):
    """The controls, forms and dialogs of one frame."""

    controls: dict[str, _Control]
    forms: list[_Form]
    titles: list[str]
    chosen: list[str]
    closed_dialogs: list[str]

    @cached_property
    def _purpose(self) -> RiskyAction | None:
        return next(filter(None, (risky_controls.risk_of_title(each, is_a_dialog=False) for each in self.titles)), None)

    @cached_property
    def _is_deleting_chosen(self) -> bool:
        return any(map(risky_controls.begins_with_deleting, self.chosen))

    @cached_property
    def _prepared_questions(self) -> set[RiskyAction | None]:
        return {risky_controls.risk_to_confirm(each, warnings_count=True) for each in self.closed_dialogs}

    @cached_property
    def _requests(self) -> dict[object, PageRequest]:
        """A cache of the requests that forms would make, since most fields of a long form submit the same one."""
        return {}

    def context(self, key: str) -> ControlContext | None:
        if not (control := self.controls.get(key)):
            return None
        name, is_in_a_dialog = control.button, control.dialog is not None
        form = self.forms[control.form] if control.form in range(len(self.forms)) and control.form is not None else None
        is_harmless = risky_controls.declines(name) or risky_controls.is_read_only(name)
        confirms = None if is_harmless else self._confirms(control)
        says_yes = risky_controls.agrees(name) and risky_controls.is_a_question(control.near)
        is_an_answer = not is_harmless and (is_in_a_dialog or bool(confirms) or says_yes)
        is_suspect = self._is_deleting_chosen or (self._purpose == "delete" and bool(form))
        is_suspect = (is_suspect and not is_harmless) or risky_controls.may_delete(control.markup.replace("-", " "))
        submits, risk = self._submits(control, form) if form else None, risky_controls.risk_of_button(name)
        about = control.near if risk or is_an_answer or submits in ("delete", "pay for") else ""
        if form and submits == "delete" and not confirms and (form.deleting_choice or form.ticked):
            about = f"{form.deleting_choice or self.titles[0]} ({form.ticked} ticked)"
        return ControlContext(
            kind=control.kind,
            button=fix_surrogates(name),
            submits=submits,
            confirms=confirms,
            is_an_answer=is_an_answer,
            suspected="delete" if is_suspect else None,
            opens=control.opens or bool(risk and not (form or is_an_answer) and risk in self._prepared_questions),
            acts_on_change=control.acts_on_change,
            is_password=control.is_password,
            signs_in=bool(form and _signs_in(control, form)),
            about=fix_surrogates(one_line(about, _MAX_ABOUT)),
        )

    def _confirms(self, control: _Control) -> RiskyAction | None:
        name = control.button
        if control.dialog is not None:
            warnings_count = risky_controls.agrees(name) or risky_controls.may_delete(name)
            if risk := risky_controls.risk_to_confirm(control.near, warnings_count):
                return risk
            risk = risky_controls.risk_of_title(control.dialog, is_a_dialog=True)
            is_confirming = risk == "delete" or risky_controls.agrees(name, risk) or risky_controls.risk_of_button(name)
            return risk if is_confirming else None
        if not (risky_controls.agrees(name) or risky_controls.risk_of_button(name) or risky_controls.may_delete(name)):
            return None
        risk = risky_controls.risk_to_confirm(control.near, warnings_count=False)
        is_meant = risky_controls.agrees(name, self._purpose) or risky_controls.risk_of_button(name) == self._purpose
        is_a_poll = control.form is None and risky_controls.is_a_poll(control.near)
        return risk or (self._purpose if is_meant and not is_a_poll else None)

    def _submits(self, control: _Control, form: _Form) -> RiskyAction | Literal["something", "nothing"]:
        if (key := (control.form, control.method, control.url, control.field)) not in self._requests:
            fields = [*form.fields, *filter(None, [control.field])]
            self._requests[key] = PageRequest(control.method, control.url, fields)
        request = self._requests[key]
        if control.method == "DIALOG":
            return "something"
        if request.sends and request.only_asks:
            return "nothing"
        if request.risk or form.has_card:
            return request.risk or "pay for"
        if risky_controls.is_read_only(control.button):
            return "nothing"
        if form.deleting_choice:
            return "delete"
        return "nothing" if form.is_login or (form.is_search and not request.sends) else "something"

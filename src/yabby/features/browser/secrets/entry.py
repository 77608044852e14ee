"""Puts a stored secret into a password field on that secret's own site."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from yabby.core.links import canonical
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.browser.inspection.page_snapshot import Element, PageSnapshot
from yabby.features.web.vault import Vault

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle

NOT_A_PASSWORD_FIELD = "Not run: a secret goes only into a password field that hides what is typed."

# A field hides the form's property of the same name, so the form is read through the prototypes.
_FORM_TARGETS = """({form}) => form ? [
    Element.prototype.getAttribute.call(form, "action"),
    ...[...Reflect.get(HTMLFormElement.prototype, "elements", form)].map(x => x.getAttribute("formaction")),
].filter(Boolean).map(x => new URL(x, document.baseURI).href) : []"""
# No keys are sent, since they would go wherever the page has moved the focus. A sandboxed page has the origin "null".
_SET_VALUE = """(field, [value, expected]) => {
    field.focus();
    const isSafe = field.localName === "input" && field.type === "password" && field.isConnected &&
        !field.readOnly && !field.disabled && field.ownerDocument.location.origin === expected && origin === expected;
    if (!isSafe) return false;
    field[Symbol.for("holds a secret")] = true;
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(field, value);
    field.dispatchEvent(new InputEvent("input", {bubbles: true, composed: true, inputType: "insertReplacementText"}));
    for (const name of ["change", "keyup"]) field.dispatchEvent(new Event(name, {bubbles: true}));
    return true;
}"""
# Typing over the secret would let Ctrl+Z bring it back.
_EMPTY = """field => {
    if (!field[Symbol.for("holds a secret")]) return;
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(field, "");
    field.dispatchEvent(new Event("input", {bubbles: true}));
    delete field[Symbol.for("holds a secret")];
}"""


def address_of(element: Element, snapshot: PageSnapshot) -> str:
    """Return the likely origin of an element's frame. `type_secret` goes by the frame itself."""
    return f"{urlsplit(snapshot.url).scheme}://{element.site}/"


async def type_secret(handle: "ElementHandle", name: str, vault: Vault) -> None:
    """Type the secret, or raise `ToolError`.

    The frame's address comes from Chromium, before any script is given the value. If the frame goes to another page
    after that, the handle dies with its document, and the script does not run.
    """
    frame = await handle.owner_frame()
    vault.require(name, url := canonical(frame.url if frame else "") or "")
    for target in await handle.evaluate(_FORM_TARGETS):
        if not target.startswith("javascript:") and name not in vault.names_for(canonical(target) or ""):
            raise ToolError(f"Not run: this form would send {name} to an address that it is not for.", Label.OWNER)
    parts = urlsplit(url)
    if not await handle.evaluate(_SET_VALUE, [vault.values[name], f"{parts.scheme}://{parts.netloc}"]):
        raise ToolError(NOT_A_PASSWORD_FIELD, Label.OWNER)


async def remove_secret(handle: "ElementHandle") -> None:
    """Empty the field if it was given a secret."""
    await handle.evaluate(_EMPTY)


def is_part_of_signing_in(element: Element, do: str, text: str, has_secret: bool) -> bool:
    """Whether a step only fills in the user name or a stored secret in a sign-in form, or submits that form.

    A password that the model writes does not count, since it could be that of a stranger's account.
    """
    if not (context := element.context) or not context.signs_in:
        return False
    if do == "type" and context.is_password:
        return has_secret
    if do == "type":
        return context.kind == "field"
    return do == "click" or (do == "press" and text == "Enter")


def advice(element: Element, snapshot: PageSnapshot, vault: Vault) -> str:
    """Tell the model how a password field can be filled."""
    if names := vault.names_for(address_of(element, snapshot)):
        return f"Stored secrets for {element.site}: {', '.join(names)}. For a password, use type with secret=NAME."
    return (
        f"No stored secret can be typed on {element.site}. If you must sign in, do not ask for the password in the "
        "chat. If the owner knows this as the right site, the secrets tool stores one for it, as does `yabby secrets "
        f"set NAME --host {element.site}` (https only). Or they sign in by hand with `yabby browser login`."
    )

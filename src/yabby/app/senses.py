"""Puts the browser, the screen, pictures, speech and mail together from the settings in force."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from yabby import extras
from yabby.core import times
from yabby.core.errors import YabbyError
from yabby.core.media import Ear, Painter, Voice
from yabby.models.media import Hosted
from yabby.models.pictures import HostedPainter
from yabby.net import Addresses
from yabby.net.mail import Account, Server, usual_servers
from yabby.runtime.toolbox import OnDemand
from yabby.tools.browser import Options, Window
from yabby.tools.mail import MailAccount
from yabby.tools.pictures import SCREEN_IS_OFF, Desktop
from yabby.workspace import Workspace

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.config import Config
    from yabby.app.session import Session


def services(session: "Session", workspace: Workspace) -> dict[type, object]:
    app, now = session.app, session.app.config
    engine, environment = app.browsers.engine(session.journal.agent, browser_options(now)), now.command_environment
    display = now.settings.screen.display or (None if "WAYLAND_DISPLAY" in environment else environment.get("DISPLAY"))
    return {
        Window: session.window.fitted(engine, workspace),
        Voice: OnDemand(lambda: voice(app)),
        Ear: OnDemand(lambda: ear(app)),
        Painter: OnDemand(lambda: painter(now)),
        Desktop: Desktop(now.settings.screen.enabled, display),
        MailAccount: OnDemand(lambda: mail_account(app)),
    }


def browser_options(now: "Config") -> Options:
    table, addresses = now.settings.browser, Addresses(now.settings.web.allow_private)
    idle = times.length(table.idle)
    return Options(table.program, table.visible, table.sandbox, idle, now.command_environment, addresses)


def voice(app: "App") -> Voice:
    table = app.config.settings.speech
    return app.speech.voice(table.tts, app.config.providers, table.voices, table.price)


def ear(app: "App", for_notes: bool = False) -> Ear:
    table = app.config.settings.speech
    return app.speech.ear(table.transcribe, app.config.providers, table.price, for_notes)


def painter(now: "Config") -> Painter:
    table = now.settings.images
    named = table.model and Hosted.named("images", table.model, now.providers)
    return HostedPainter(
        named or Hosted.first_with_a_key("images", now.providers), table.price, now.settings.web.allow_private
    )


def mail_account(app: "App") -> MailAccount:
    now, table = app.config, app.config.settings.mail
    usual, password = (
        usual_servers(table.address or ""),
        table.password or app.environment.get("MAIL_PASSWORD") or now.saved.get("MAIL_PASSWORD"),
    )
    imap, smtp = table.imap or usual[0], table.smtp or usual[1]
    if table.address and imap and smtp and password:
        servers = Server.named("imap", imap), Server.named("smtp", smtp)
        trust = now.command_environment.get("SSL_CERT_FILE")
        return MailAccount(
            Account(table.address, table.name, table.username or table.address, password, *servers, trust)
        )
    steps = {
        "yabby config set mail.address ADDRESS": table.address,
        "yabby config set mail.imap HOST": imap or not table.address,
        "yabby config set mail.smtp HOST": smtp or not table.address,
        "yabby secrets set MAIL_PASSWORD": password,
    }
    return MailAccount(None, f"Mail is not set up. The owner runs: {'; '.join(x for x, y in steps.items() if not y)}")


def problem(app: "App", tool: str) -> str:
    """Why one of these tools cannot be used as things stand, if that is so."""
    now = app.config
    checks: dict[str, Callable[[], object]] = {
        "browser": lambda: _require_a_browser(now),
        "tts": lambda: voice(app).require(".wav"),
        "transcribe": lambda: ear(app).require(),
        "image_generate": lambda: painter(now).require(),
    }
    try:
        checks.get(tool, str)()
    except YabbyError as error:
        return str(error)
    if tool == "mail":
        return mail_account(app).problem
    return SCREEN_IS_OFF * (tool == "screen" and not now.settings.screen.enabled)


def _require_a_browser(now: "Config") -> None:
    extras.require("browser")
    browser_options(now).find_program()

"""`MailAccount`: the mail account that the settings name, or what is missing from them."""

from collections.abc import Mapping

from yabby.config.loader import Config
from yabby.config.mail_server import MailServer
from yabby.config.schema import MailTable
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.features.mail.client import MailLogin

_KNOWN_SERVERS = {
    "gmail.com": ("imap.gmail.com", "smtp.gmail.com"),
    "icloud.com": ("imap.mail.me.com", "smtp.mail.me.com:587"),
    "yahoo.com": ("imap.mail.yahoo.com", "smtp.mail.yahoo.com"),
    "foxmail.com": ("imap.qq.com", "smtp.qq.com"),
    **{each: (f"imap.{each}", f"smtp.{each}") for each in ("fastmail.com", "qq.com", "163.com", "126.com")},
}


def servers_of(table: MailTable) -> tuple[str | None, str | None]:
    """Return the IMAP and the SMTP server. Those of some providers need not be set."""
    usual_imap, usual_smtp = _KNOWN_SERVERS.get(str(table.address).rpartition("@")[2].lower(), (None, None))
    return table.imap or usual_imap, table.smtp or usual_smtp


def login_in(config: Config, environment: Mapping[str, str]) -> MailLogin | None:
    table, password = config.settings.mail, _password(config, environment)
    imap, smtp = servers_of(table)
    if not (table.address and imap and smtp and password):
        return None
    servers = MailServer.named("imap", imap), MailServer.named("smtp", smtp)
    trust, username = config.command_environment.get("SSL_CERT_FILE"), table.username or table.address
    return MailLogin(table.address, table.name, username, password, *servers, trust)


def _password(config: Config, environment: Mapping[str, str]) -> str | None:
    return config.settings.mail.password or environment.get("MAIL_PASSWORD") or config.saved.get("MAIL_PASSWORD")


class MailAccount:
    """The mail `login`, or else the `problem` that keeps mail from being used."""

    def __init__(self, source: ConfigSource) -> None:
        table = source.current.settings.mail
        imap, smtp = servers_of(table)
        steps = {
            "yabby config set mail.address ADDRESS": table.address,
            "yabby config set mail.imap HOST": imap or not table.address,
            "yabby config set mail.smtp HOST": smtp or not table.address,
            "yabby secrets set MAIL_PASSWORD": _password(source.current, source.environment),
        }
        missing = "; ".join(step for step, is_done in steps.items() if not is_done)
        template = "Mail is not set up. The settings tool does that, with the key mail, as do: {commands}"
        self.problem = Notice(template, commands=missing) if missing else ""
        self.login = login_in(source.current, source.environment)

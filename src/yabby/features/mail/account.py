"""`MailAccount`: the mail account that the settings name, or what is missing from them."""

from dataclasses import dataclass

from yabby.config.mail_server import MailServer
from yabby.config.source import ConfigSource
from yabby.features.mail.client import MailLogin, usual_servers


@dataclass(frozen=True)
class MailAccount:
    """The mail login, or else the `problem` that keeps mail from being used."""

    account: MailLogin | None
    problem: str = ""


def mail_account(source: ConfigSource) -> MailAccount:
    config, table = source.current, source.current.settings.mail
    password = table.password or source.environment.get("MAIL_PASSWORD") or config.saved.get("MAIL_PASSWORD")
    usual_imap, usual_smtp = usual_servers(table.address or "")
    imap, smtp = table.imap or usual_imap, table.smtp or usual_smtp
    if table.address and imap and smtp and password:
        servers = MailServer.named("imap", imap), MailServer.named("smtp", smtp)
        trust = config.command_environment.get("SSL_CERT_FILE")
        login = MailLogin(table.address, table.name, table.username or table.address, password, *servers, trust)
        return MailAccount(login)
    steps = {
        "yabby config set mail.address ADDRESS": table.address,
        "yabby config set mail.imap HOST": imap or not table.address,
        "yabby config set mail.smtp HOST": smtp or not table.address,
        "yabby secrets set MAIL_PASSWORD": password,
    }
    missing = "; ".join(step for step, is_done in steps.items() if not is_done)
    return MailAccount(None, f"Mail is not set up. The owner runs: {missing}")

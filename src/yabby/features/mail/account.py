"""`MailAccount`: the mail account that the settings name, or what is missing from them."""

from yabby.config.mail_server import MailServer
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


class MailAccount:
    """The mail `login`, or else the `problem` that keeps mail from being used."""

    def __init__(self, source: ConfigSource) -> None:
        config, table = source.current, source.current.settings.mail
        password = table.password or source.environment.get("MAIL_PASSWORD") or config.saved.get("MAIL_PASSWORD")
        usual_imap, usual_smtp = _KNOWN_SERVERS.get((table.address or "").rpartition("@")[2].lower(), (None, None))
        imap, smtp = table.imap or usual_imap, table.smtp or usual_smtp
        steps = {
            "yabby config set mail.address ADDRESS": table.address,
            "yabby config set mail.imap HOST": imap or not table.address,
            "yabby config set mail.smtp HOST": smtp or not table.address,
            "yabby secrets set MAIL_PASSWORD": password,
        }
        missing = "; ".join(step for step, is_done in steps.items() if not is_done)
        self.problem = Notice("Mail is not set up. The owner runs: {commands}", commands=missing) if missing else ""
        self.login: MailLogin | None = None
        if table.address and imap and smtp and password:
            servers = MailServer.named("imap", imap), MailServer.named("smtp", smtp)
            trust, username = config.command_environment.get("SSL_CERT_FILE"), table.username or table.address
            self.login = MailLogin(table.address, table.name, username, password, *servers, trust)

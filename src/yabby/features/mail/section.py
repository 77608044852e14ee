"""`MailSettings`: asks for a mailbox's password, and logs in to one that the `settings` tool adds or changes."""

import asyncio
from dataclasses import dataclass

from yabby.config.sections import SecretWanted, SettingEdits, SettingsDraft, SettingsSection
from yabby.config.setting_keys import KeyPath
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.features.mail.account import login_in, servers_of
from yabby.features.mail.client import Mailbox, MailLogin
from yabby.net import NetError


@dataclass
class MailSettings(SettingsSection):
    _config: ConfigSource

    def rewrite(self, path: KeyPath, value: object) -> tuple[KeyPath, object]:
        """Take "email", which models write for the table and for the address."""
        path = ("mail", *path[1:]) if path[:1] == ("email",) else path
        if path == ("mail",) and isinstance(value, dict):
            value = {"address" if key == "email" else key: each for key, each in value.items()}
        return (("mail", "address") if path == ("mail", "email") else path), value

    def complete(self, edits: SettingEdits) -> None:
        if not any(path[0] == "mail" and value is not None for path, value in edits.items()):
            return
        old = self._config.current.settings.mail
        if not (address := str(edits.get(("mail", "address")) or old.address or "")):
            raise UsageError(Notice("A mailbox needs mail.address."))
        is_another = bool(old.address) and address.lower() != (old.address or "").lower()
        if is_another:  # nothing of the old account may be used for the new one
            stays = ("imap", "smtp") if address.partition("@")[2] == (old.address or "").partition("@")[2] else ()
            for key in {"username", "imap", "smtp"} - {*stays}:
                edits.setdefault(("mail", key), None)
        table = old.model_copy(update={path[1]: x for path, x in edits.items() if path[0] == "mail" and path[1:]})
        if "@" in address and not all(servers_of(table)):
            template = "yabby does not know the servers of {address}. Set mail.imap and mail.smtp with it."
            raise UsageError(Notice(template, address=address))
        if "@" in address and (is_another or not login_in(self._config.current, self._config.environment)):
            steps = [Notice("Most providers want an app password, which you make in the account's security settings.")]
            what = Notice("the password of {address}", address=address)
            if edits.get(("mail", "password")) in (None, "", "ask"):
                edits["mail", "password"] = SecretWanted(what, steps)

    async def try_out(self, draft: SettingsDraft) -> list[Notice]:
        before, after = (login_in(each, self._config.environment) for each in (draft.before, draft.after))
        if not after or after == before:
            return []
        await _log_in(after)
        return [Notice("✓ {address} can read and send mail.", address=after.address)]


async def _log_in(login: MailLogin) -> None:
    mailbox = Mailbox(login)
    try:
        await asyncio.to_thread(mailbox.try_logging_in)
    except NetError as error:
        raise YabbyError(Notice.of(error)) from None
    except asyncio.CancelledError:
        mailbox.abort()  # its thread would otherwise go on
        raise

"""`ChatAppSettings`: completes and tries an account in a chat app that the `settings` tool adds or changes."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from yabby import extras
from yabby.channels.kinds import adapter, extra_of
from yabby.channels.specs import CHANNEL_SPECS
from yabby.config.home import MAIN
from yabby.config.routing import ChannelAccount
from yabby.config.schema import ChannelTable
from yabby.config.sections import SecretWanted, SettingEdits, SettingsDraft, SettingsSection
from yabby.config.setting_keys import KeyPath
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.chat_apps.removal import ChatAppRemoval
from yabby.features.providers.channel_check import try_channel
from yabby.store.journal import Journal

_SAME_ID_FOR_EVERY_BOT = ("telegram", "discord")


@dataclass
class ChatAppSettings(SettingsSection):
    _config: ConfigSource
    _journal: Journal
    _removal: ChatAppRemoval

    def rewrite(self, path: KeyPath, value: object) -> tuple[KeyPath, object]:
        """Put in what a model leaves out: the word "channels", the account's name, or the key "token"."""
        path = ("channels", *path) if path and path[0] in CHANNEL_SPECS else path
        if path == ("channels",) and isinstance(value, str):
            path, value = ("channels", value), None
        if path == ("channels",) and isinstance(value, dict) and len(value) == 1:
            [(kind, value)] = value.items()
            path = ("channels", *kind.split("."))
        if path[:1] != ("channels",) or len(path) not in (2, 3):
            return path, value
        if isinstance(value, str) and path[-1] not in ChannelTable.model_fields:
            value = {"token": value}
        if _names_an_account(path, value):
            return path, value
        if taken := list(self._config.current.settings.channels.get(kind := path[1].lower(), ())):
            template = "Name the account: channels.{kind}.{name} to change it, or another name to add one."
            raise UsageError(Notice(template, kind=kind, name=taken[0]))
        return ("channels", kind, "default", *path[2:]), value

    def complete(self, edits: SettingEdits) -> None:
        for kind in edits.names_in("channels"):
            for name in edits.names_in("channels", kind):
                if f"{kind}.{name}" not in self._config.current.accounts:
                    self._complete_new(("channels", kind, name), edits)

    def _complete_new(self, table: KeyPath, edits: SettingEdits) -> None:
        kind, chat = table[1], self._journal.state.turn.chat
        if self._journal.agent != MAIN:
            edits.setdefault((*table, "agent"), self._journal.agent)
        here = self._config.current.accounts.get(chat.channel) if chat else None
        if chat and here and here.kind == kind and kind in _SAME_ID_FOR_EVERY_BOT:  # a further bot in this very app
            edits.setdefault((*table, "owners"), [chat.chat])
            if here.table.api_base:
                edits.setdefault((*table, "api_base"), here.table.api_base)
        if not (spec := CHANNEL_SPECS.get(kind)):
            adapter(kind)  # raises for a kind that no package brings
            return
        _require_extra(kind)
        if spec.uses_phone_numbers:
            edits.setdefault((*table, "options", "number"), "own")
        elif spec.how_to_scan:
            edits.setdefault((*table, "owners"), [])  # a table without keys would not be written
        missing = [each for each in spec.fields if not each.if_skipped and (*table, each.key) not in edits]
        if plain := next((each for each in missing if not each.variable), None):
            needs = Notice("It needs {key}, the {label}.", key=".".join((*table, plain.key)), label=plain.label)
            raise UsageError(Notice.sentences(needs, *spec.steps))
        for each in missing:
            what = Notice("{label} for {app}", label=each.label, app=spec.title)
            edits[(*table, each.key)] = SecretWanted(what, spec.steps)

    async def check(self, draft: SettingsDraft) -> list[Notice]:
        for account in _with_new_credentials(draft):
            await asyncio.to_thread(adapter, account.kind)
            account.require_own_bot(draft.after.accounts.values())
        chat = self._journal.state.turn.chat
        if chat and chat.channel in draft.before.accounts:
            here = draft.after.accounts.get(chat.channel)
            if not (here and here.admits(chat)):
                return [Notice("you could no longer reach yabby in this chat, and would get no confirmation here")]
        return []

    async def try_out(self, draft: SettingsDraft) -> list[Notice]:
        lines: list[Notice] = []
        for account in _with_new_credentials(draft):
            if (spec := CHANNEL_SPECS.get(account.kind)) and spec.how_to_scan:
                link = Notice("To link it, open Settings in the web app on another screen, and scan the code there.")
                lines += map(Notice.of, [*spec.steps, link])
                continue
            bot = await try_channel(account.kind, account.credentials_in(self._config.home))
            lines.append(Notice("✓ That is {bot}.", bot=bot))
            if account.name not in draft.before.accounts:
                lines += map(Notice.of, _first_steps(account, bot))
        return lines

    def after_saving(self, draft: SettingsDraft) -> str:
        for name in draft.before.accounts.keys() - draft.after.accounts.keys():
            self._removal.clean_up(name)
        is_new = draft.after.accounts.keys() - draft.before.accounts.keys()
        return "yabby has told the owner how to go on in the new chat app." if is_new else ""

    def guide(self, path: KeyPath) -> str:
        if path[:1] != ("channels",):
            return ""
        kinds = [each for each in CHANNEL_SPECS if each in path[1:2]] or list(CHANNEL_SPECS)
        needs = [
            f"{x} ({', '.join(y.key for y in CHANNEL_SPECS[x].fields if not y.if_skipped) or 'no key'})" for x in kinds
        ]
        return (
            f"To add an account, set channels.KIND.NAME to an object. The kinds and their keys: {'; '.join(needs)}. "
            "Someone who writes to a bot gets a code, with which the owner lets them in: /pair CODE"
        )


def _names_an_account(path: KeyPath, value: object) -> bool:
    if path[2:]:
        return path[2] not in ChannelTable.model_fields
    given = value if isinstance(value, dict) else {}
    tables = [key for key, each in given.items() if isinstance(each, dict) or "." in key]
    return any(each.partition(".")[0] not in ChannelTable.model_fields for each in tables)


def _with_new_credentials(draft: SettingsDraft) -> list[ChannelAccount]:
    old = {name: each.credentials for name, each in draft.before.accounts.items()}
    return [each for name, each in draft.after.accounts.items() if each.credentials != old.get(name)]


def _require_extra(kind: str) -> None:
    if (extra := extra_of(kind)) and not extras.has(extra):
        template = "{app} needs more software. Call the install tool with the part {kind}, and then this again."
        raise UsageError(Notice(template, app=CHANNEL_SPECS[kind].title, kind=kind))


def _first_steps(account: ChannelAccount, bot: str) -> Iterator[str]:
    if spec := CHANNEL_SPECS.get(account.kind):
        if spec.afterwards:
            yield spec.afterwards(f"/channels/{account.name.replace('.', '/')}")
        yield spec.invitation(bot)
    if not account.table.owners:
        yield Notice("Write anything there. It answers with a code. Then send this here: /pair CODE owner")

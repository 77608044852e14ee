"""`ChannelSetup`: asks for the credentials and the owner of one chat app account, and saves each part that works."""

import asyncio
import itertools
import os
import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, closing
from dataclasses import replace

from yabby.app.remote import Remote
from yabby.channels import Channel, ChannelError, Outbound, Rich
from yabby.channels.specs import CHANNEL_SPECS, CredentialField, phone_number
from yabby.cli.setup.first_connection import connected_to, link_through_gateway
from yabby.config import loader
from yabby.config.env_file import read_env
from yabby.config.home import Home
from yabby.config.routing import ChannelAccount
from yabby.config.schema import ChannelTable
from yabby.config.source import ConfigSource
from yabby.config.system_clock import SystemClock
from yabby.config.toml_edits import save_table
from yabby.core.errors import UsageError, YabbyError
from yabby.core.messages import OutboxMessage
from yabby.core.notices import Notice
from yabby.core.secrets import Secrets
from yabby.features.pairing.service import GREETING
from yabby.features.providers.channel_check import opened_channel, try_channel
from yabby.features.providers.setup import save_secret
from yabby.store.store import Store
from yabby.ui.terminal.output import translated
from yabby.ui.terminal.prompts import agrees, ask, tell


def settings_to_edit(home: Home) -> ConfigSource:
    """Raises `UsageError` if the settings are broken, even where a running gateway has the last good ones."""
    home.create()
    loader.load(home, os.environ)
    return ConfigSource(home, os.environ, SystemClock(), is_gateway=False)


class ChannelSetup:
    def __init__(self, config: ConfigSource, kind: str, account: str, agent: str | None = None) -> None:
        self._config, self._home, self._kind, self._guide = config, config.home, kind, CHANNEL_SPECS[kind]
        self._account_name, self._agent, self.name = account, agent, f"{kind}.{account}"
        self._given: dict[str, str] = {}
        """The credentials typed so far, which need not be typed again after a failure."""

    def _accounts(self) -> dict[str, ChannelAccount]:
        self._config.refresh()
        return self._config.current.accounts

    @property
    def _account(self) -> ChannelAccount:
        return self._accounts().get(self.name) or ChannelAccount(self.name, ChannelTable())

    def _save(self, fields: Mapping[str, object]) -> None:
        fields = {**fields, **({"agent": self._agent} if self._agent else {})}
        save_table(self._home.config, ("channels", self._kind, self._account_name), fields, self._config.check)

    def _store(self) -> closing[Store]:
        return closing(Store(self._home.database, SystemClock()))

    def run(self, may_skip: bool = False) -> None:
        table, fields = self._account.table, self._guide.fields
        if not any(getattr(table, each.key) for each in fields):
            tell(*self._guide.steps)
        if self._guide.how_to_scan:
            return self._link()
        given = self._given
        for field in fields:
            value = self._ask_for(field, current := given.get(field.key) or getattr(table, field.key), may_skip)
            if may_skip and not (value or current):
                return None
            given |= {field.key: value} if value else {}
        bot = self._try_credentials(given)
        self._save({x.key: self._value_to_save(x, given[x.key]) for x in fields if x.key in given})
        if afterwards := self._guide.afterwards:
            tell(afterwards(f"/channels/{self._kind}/{self._account_name}"))
        return self._find_the_owner(bot)

    def _ask_for(self, field: CredentialField, current: str | None, may_skip: bool) -> str:
        if_empty = (
            Notice("keeps the one that is set")
            if current
            else field.if_skipped or (Notice("skips this") if may_skip else "")
        )
        question = (
            Notice("{label} (Enter {if_empty}):", label=field.label, if_empty=if_empty)
            if if_empty
            else Notice("{label}:", label=field.label)
        )
        value = ask(question, is_secret=bool(field.variable))
        if not (value or if_empty):
            raise UsageError(Notice("It needs the {label}.", label=field.label))
        if not re.fullmatch(r"[!-~]*", value):
            raise UsageError(
                Notice("The {label} has a space or an unusual character. Copy it again.", label=field.label)
            )
        return value

    def _try_credentials(self, given: Mapping[str, str]) -> str:
        account = replace(self._account, table=self._account.table.model_copy(update=given))
        try:
            account.require_own_bot(self._accounts().values())
        except UsageError:
            self._given.clear()
            raise
        try:
            bot = asyncio.run(try_channel(self._kind, account.credentials_in(self._home)))
        except YabbyError as error:
            raise YabbyError(Secrets(given.items()).mask(Notice.of(error))) from None
        tell(Notice("✓ That is {bot}.", bot=bot))
        return bot

    def _value_to_save(self, field: CredentialField, value: str) -> str:
        """Return the value for config.toml. A secret is saved in .env, under a name that no other account uses."""
        if not field.variable:
            return value
        suffix = "" if self._account_name == "default" else f"_{self._account_name}"
        usual = re.sub(r"\W", "_", f"{field.variable}{suffix}", flags=re.A).upper()
        saved = read_env(self._home.env, [])
        taken = {getattr(x.table, field.key) for x in self._accounts().values() if x.name != self.name} - {None}
        names = (f"{usual}_{n}" if n > 1 else usual for n in itertools.count(1))
        name = next(x for x in names if not taken & {saved.get(x), os.environ.get(x)})
        if remark := save_secret(self._config, name, value):
            tell(remark)
        return f"${{{name}}}"

    def _link(self) -> None:
        """Link the account by a QR code, unless it is linked already. Whoever scans it becomes the owner."""
        is_own_number = self._guide.uses_phone_numbers and self._ask_whose_number() == "own"
        self._save({"owners": self._account.table.owners})  # a table without keys would not be written
        credentials = self._account.credentials_in(self._home)
        if remote := Remote.find(self._home):
            asyncio.run(link_through_gateway(remote, self.name))
        try:
            linked = asyncio.run(try_channel(self._kind, credentials))
        except YabbyError:
            if remote:
                raise
            linked = asyncio.run(self._link_by_qr_code())
        tell(Notice("✓ That is {bot}.", bot=linked))
        if not is_own_number:
            self._find_the_owner(linked)
        elif not (owners := self._account.table.owners):
            asyncio.run(self._welcome(phone_number(linked)))
        elif phone_number(linked) not in owners:
            raise UsageError(Notice("Its owner is +{owners}, which is another number.", owners=owners[0]))

    def _ask_whose_number(self) -> str:
        table = self._account.table
        tell(Notice("With your own number you talk to yabby in your chat with yourself, and nobody else is answered."))
        question = Notice("Is the number your own, or dedicated to yabby? (own/dedicated)")
        if (number := ask(question, table.options.get("number", "own")).lower()) not in ("own", "dedicated"):
            raise UsageError(Notice("Answer own or dedicated."))
        owner = table.owners[0] if number == "own" and table.owners else None
        is_wrong = owner and not agrees(Notice("Its owner is +{owners}. Is that the number?", owners=owner))
        self._save({"owners": []} if is_wrong else {})
        self._config.save(f"channels.{self.name}.options.number", number)
        return number

    async def _link_by_qr_code(self) -> str:
        async with self._channel() as channel:
            async with connected_to(channel, on_linked=self._adopt_as_owner):
                pass
            return await channel.check()

    def _adopt_as_owner(self, person: str) -> None:
        """Make whoever scanned the code the owner. A phone number's owner is made so once it can be greeted."""
        if not (self._guide.uses_phone_numbers or self._account.table.owners):
            self._config.save(f"channels.{self.name}.owners", person, add=True)
            tell(Notice("✓ The owner is {owner}, who has scanned the code.", owner=person))

    def _channel(self) -> AbstractAsyncContextManager[Channel]:
        return opened_channel(self._kind, self._account.credentials_in(self._home))

    def _find_the_owner(self, bot: str) -> None:
        if self._account.table.owners:
            return
        guide, has_gateway = self._guide, bool(Remote.find(self._home))
        waits = not has_gateway and guide.uses_webhook(self._account.credentials)
        hint = Notice.joined(
            "; ",
            filter(
                None, (guide.own_id, Notice("Enter leaves it for later") if waits else Notice("Enter finds it out"))
            ),
        )
        owner = ask(Notice("Your own {title} id ({hint}):", title=guide.title, hint=hint))
        owner = phone_number(owner) if guide.uses_phone_numbers else owner
        if owner and not re.fullmatch(guide.person.pattern, owner, re.A):
            raise UsageError(
                Notice("An id looks like {example}, and is not a user name.", example=guide.person.example)
            )
        if owner:
            asyncio.run(self._welcome(owner))
        elif waits:
            advice = Notice("Start the gateway, write to the bot, and run this with the code that it answers:")
            tell(Notice("It has no owner yet. {advice}", advice=advice), "yabby pairing approve CODE --owner")
        elif has_gateway:
            asyncio.run(self._welcome(self._find_by_pairing(bot)))
        else:
            asyncio.run(self._find_by_code(bot))

    def _find_by_pairing(self, bot: str) -> str:
        code = (
            ask(Notice.sentences(self._guide.invitation(bot), Notice("Send it anything. Which code does it answer?")))
            .rpartition(" ")[2]
            .upper()
        )
        with self._store() as store:
            for each in store.pairings.all():
                if (each.code, each.channel) == (code, self.name):
                    store.pairings.remove(code)
                    return each.person
        raise UsageError(
            Notice(
                "Nobody was given the code {code}. `yabby status` shows whether the bot is connected.", code=repr(code)
            )
        )

    async def _find_by_code(self, bot: str) -> None:
        async with self._channel() as channel, connected_to(channel) as connection:
            tell(
                Notice.sentences(
                    self._guide.invitation(bot), Notice("Send it this number: {code}", code=connection.code)
                )
            )
            message = await connection.message_with_the_code()
            with self._store() as store:  # recorded as handled, so that the gateway does not answer it
                store.inbox.add(self.name, message.id, message.sender, "", "", None)
            await self._greet(channel, message.sender)

    async def _welcome(self, owner: str) -> None:
        if Remote.find(self._home):
            self._save_owner(owner)
            with self._store() as store:
                account = self._account
                store.outbox.add(account.table.agent.lower(), account.address(owner), OutboxMessage.notice(GREETING))
            return
        async with self._channel() as channel:
            if self._guide.fields:
                await self._greet(channel, owner)
            else:
                async with connected_to(channel):  # a linked device sends only while it listens
                    await self._greet(channel, owner)

    async def _greet(self, channel: Channel, owner: str) -> None:
        try:
            await channel.send(Outbound(self._account.address(owner), Rich(translated(GREETING))))
        except ChannelError as error:
            raise YabbyError(Notice.sentences(Notice.of(error), self._guide.if_unreachable)) from None
        self._save_owner(owner)

    def _save_owner(self, owner: str) -> None:
        self._config.save(f"channels.{self.name}.owners", owner, add=True)
        tell(Notice("✓ The owner is {owner}, who has just been sent a message.", owner=owner))

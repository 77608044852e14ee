"""The `settings` tool."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from yabby.config.sections import SettingsDraft
from yabby.config.setting_keys import SettingKey
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text import cut_middle, one_line
from yabby.core.tool import Conversation, Output, OutputBudget, SetupTool, ToolError, with_synonyms
from yabby.core.values import Action, Effect, Label
from yabby.features.secrets.questions import SecretAsker, SecretNeeded
from yabby.features.settings.card import SettingsCard
from yabby.features.settings.editor import SettingsEditor
from yabby.features.settings.listing import listing
from yabby.features.settings.secret_values import variables_of

MAX_CARD_CHARACTERS = 3_000

_IF_THE_KEY_IS_WRONG = "\nIf the key or password is wrong, make the call again without it, and yabby asks for another."
_OTHER_NAMES = {
    **dict.fromkeys(("list", "show", "read", "view"), "get"),
    **dict.fromkeys(("update", "change", "configure", "connect", "create"), "set"),
    **dict.fromkeys(("unset", "delete", "disconnect", "reset"), "remove"),
}


class SettingsTool(SetupTool):
    """Read or change yabby's own settings (time zone, language, model, API key, heartbeat, limits, folders), and
    connect or remove a chat app, a mailbox for email, a calendar or an MCP server. The owner confirms each change on a
    card, so do not ask first. get shows the keys of a table and what they mean. Examples of key and value:
    timezone "Asia/Taipei"; agents.main.heartbeat "15m"; channels.telegram.NAME {"token": "${STORED_NAME}"};
    mail {"address": "a@b.org"}; calendars.NAME {"url": "https://…"}; mcp, with the mcpServers JSON. Never ask for a
    key or a password yourself: leave it out or give "ask", and yabby asks for it. To let a guest in, the owner sends
    /pair with the pairing code that the guest got from the bot."""

    name: ClassVar[str] = "settings"
    takes_masks: ClassVar[bool] = True

    do: Annotated[Literal["get", "set", "add", "remove"], with_synonyms(_OTHER_NAMES)] = Field(
        alias="action", description="add and remove also take entries of a list"
    )
    key: str = Field(default="", max_length=300, description="As for `yabby config set`")
    value: Any = Field(default=None, description="A text, number, list, or an object to set several keys")

    async def action(
        self, editor: SettingsEditor, asker: SecretAsker, source: ConfigSource, conversation: Conversation
    ) -> Action:
        if self.do == "get":
            return Action(effect=Effect.LOOK, verb="read settings", target=self.key)
        asker.require_the_owner()
        try:
            draft = self._draft(editor, source, conversation)
        except SecretNeeded as needed:
            return needed.action
        card = SettingsCard(draft, source.home.config, editor.secrets_to_delete(draft))
        if not (details := Notice.lines(card.lines())):
            raise ToolError("Nothing to change: it is set like that already.", Label.OWNER)
        if len(details) > MAX_CARD_CHARACTERS:
            raise ToolError("Not run: that is too much for the owner to check. Change less at a time.", Label.OWNER)
        try:
            warnings = await editor.check(draft)
        except YabbyError as error:  # any but a `UsageError` can quote a server
            label = Label.OWNER if isinstance(error, UsageError) else Label.UNTRUSTED
            raise ToolError(f"Nothing was changed. {draft.after.secrets.mask(str(error))}", label) from None
        target = one_line(self.key or ", ".join(map(str, card.changed)), 100)
        return Action(
            effect=Effect.SETUP, verb="configure", target=target, details=details, caution=card.caution(warnings)
        )

    async def run(
        self,
        editor: SettingsEditor,
        asker: SecretAsker,
        source: ConfigSource,
        conversation: Conversation,
        action: Action,
        budget: OutputBudget,
    ) -> Output:
        if self.do == "get":
            start, _, end = cut_middle(self._get(editor, source), budget // 4)
            return Output(f"{start}\n…\n{end}" if end else start, Label.OWNER)
        try:
            draft = self._draft(editor, source, conversation)
        except SecretNeeded as needed:
            return asker.ask(needed)
        if action.effect is not Effect.SETUP:  # the key has come in the meantime, and no card has been shown
            raise ToolError("Nothing was changed. Call it again.", Label.OWNER)
        try:
            findings = await editor.try_out(draft)
            advice = editor.save(draft)
        except (YabbyError, OSError) as error:
            failure = draft.after.secrets.mask(Notice("Nothing was saved. {reason}", reason=error))
            has_a_key = variables_of(draft.edits.values())
            raise ToolError(f"{failure}{_IF_THE_KEY_IS_WRONG if has_a_key else ''}", notice=failure) from None
        saved = Notice("The change to {key} is saved.", key=action.target)
        notice = draft.after.secrets.mask(Notice.lines([saved, *findings]))
        call = next(filter(None, (each.next_call(draft) for each in editor.sections)), None)
        label = Label.UNTRUSTED if call else Label.OWNER  # the call can hold names that a server has chosen
        return Output(" ".join(["Saved, and in force now.", *advice]), label, notice=notice, next_call=call)

    def _draft(self, editor: SettingsEditor, source: ConfigSource, conversation: Conversation) -> SettingsDraft:
        assert self.do != "get"
        try:
            return editor.draft(self.do, self.key, self.value, conversation.approved)
        except UsageError as error:
            problem = source.current.secrets.mask(str(error)).replace(f"{source.home.config}: ", "")
            raise ToolError(f"Nothing was changed. {problem}", Label.OWNER) from None

    def _get(self, editor: SettingsEditor, source: ConfigSource) -> str:
        source.refresh()
        try:
            key = SettingKey.at(editor.path_of(self.key))
            found = listing(source.current, source.home.config, key)
        except UsageError as error:
            raise ToolError(str(error), Label.OWNER) from None
        return "\n".join(filter(None, [found, *(each.guide(key.path) for each in editor.sections)]))

"""The `secrets` tool, which handles keys by their names alone."""

import re
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from yabby.core.errors import UsageError
from yabby.core.secrets import MASK, Binding
from yabby.core.tool import Output, SetupTool, ToolError, with_synonyms
from yabby.core.values import Action, Label
from yabby.features.secrets.changes import ASK, SecretChange, SecretChanges
from yabby.features.secrets.questions import SecretAsker, SecretNeeded
from yabby.features.shell.arguments import Hosts

_OTHER_NAMES = {"get": "list", "add": "set", "store": "set", "save": "set", "delete": "remove", "rm": "remove"}


def _bare_name(given: object) -> object:
    """Take a name as the model may write it: by itself, as ${NAME}, or as the mask from the owner's message."""
    return re.sub(r"^\$\{?|\}$", "", MASK.sub(r"\1", given.strip())).upper() if isinstance(given, str) else given


Name = Annotated[str, Field(pattern=r"^(?:[A-Z_][A-Z0-9_]{0,99})?$"), BeforeValidator(_bare_name)]


class SecretsTool(SetupTool):
    """Keep a key, token or password that you never see: list the stored ones; set one under the name that a skill
    needs, or for the sites where the http and browser tools may use it; export one into a project's .env file; or
    remove one. The owner confirms on a card. Never ask for a key yourself: without `source`, yabby asks for it."""

    name: ClassVar[str] = "secrets"
    changes_files: ClassVar[bool] = True
    takes_masks: ClassVar[bool] = True

    do: Annotated[Literal["list", "set", "export", "remove"], with_synonyms(_OTHER_NAMES)] = Field(alias="action")
    variable: Name = Field(default="", alias="name", description="Such as NOTION_API_KEY")
    source: Name = Field(default="", description='The stored key to take the value from, or "ask" for a new one')
    hosts: Hosts = Field(default=[], description="That it may be sent to")
    header: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_-]{1,100}$", description="If not a bearer token")
    query: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_.-]{1,100}$", description="Or this parameter")
    path: str = Field(default=".env", description="For export")

    def action(self, changes: SecretChanges, asker: SecretAsker) -> Action:
        if self.do != "list":
            asker.require_the_owner()
        try:
            return self._change(changes).action
        except SecretNeeded as needed:
            return needed.action

    async def run(self, changes: SecretChanges, asker: SecretAsker, action: Action) -> Output:
        try:
            change = self._change(changes)
        except SecretNeeded as needed:
            return asker.ask(needed)
        if change.action != action:  # the key has come in the meantime, and no card has been shown
            raise ToolError("Nothing was changed. Call it again.", Label.OWNER)
        return change.carry_out()

    def _change(self, changes: SecretChanges) -> SecretChange:
        if self.do == "list":
            return changes.listing()
        if (name := self.variable or self.source) in ("", ASK):
            raise ToolError(f"Not run: {self.do} needs a name.", Label.OWNER)
        if (self.header and self.query) or ((self.header or self.query) and not self.hosts):
            raise ToolError("Not run: with hosts, give either header or query, or neither.", Label.OWNER)
        try:
            if self.do == "remove":
                return changes.removal(name)
            if self.do == "export":
                return changes.export(name, self.source, self.path)
            binding = Binding(tuple(self.hosts), self.header, self.query) if self.hosts else None
            return changes.storing(name, self.source, binding)
        except UsageError as error:
            raise ToolError(f"Not run. {error}", Label.OWNER) from None

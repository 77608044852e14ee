"""What a tool is: typed arguments, a docstring for the model, a description of its action, and the work."""

import inspect
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

from yabby.core.changes import digest
from yabby.core.events import Deferred, MessagesRead
from yabby.core.notices import Notice
from yabby.core.policy.rules import Rule
from yabby.core.values import Action, Call, Image, Label, Recovery, Task, ToolSpec, Usage

NO_OUTPUT = "[Done, with no output.]"

ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
"""Lets a list of strings be given as one string."""


def with_synonyms(synonyms: Mapping[str, str]) -> BeforeValidator:
    """Let a choice, such as a tool's action, be given in any letter case, or by another name that models use for it."""

    def usual_name(given: object) -> str:
        name = str(given).strip().lower()
        return synonyms.get(name, name)

    return BeforeValidator(usual_name)


@dataclass(frozen=True)
class Output:
    """A tool's result. A plain string will do for one that is untrusted and has no pictures."""

    text: str
    label: Label = Label.UNTRUSTED
    images: tuple[Image, ...] = ()
    links: tuple[str, ...] = ()
    """Canonical URLs from a network response, which the model may then fetch unasked. Never one that it wrote."""
    notice: Notice | None = None
    """A line for the owner."""
    notice_is_public: bool = False
    """Whether a group or a guest may read the notice too."""
    deferred: Deferred | None = None
    """A deferral that keeps the call open, and gives it its result on ending. `text` is then not used."""
    seen: str = ""
    """The `version_of` a file whose whole content the model now knows."""
    next_call: Call | None = None
    """A call that is made in the model's place before it is asked again. It meets the gate with this result's label."""


def version_of(name: str, data: bytes) -> str:
    return digest(f"{name!a} {digest(data)}".encode())[:20]


def seen_part(version: str, has_start: bool, has_end: bool) -> str:
    """Return the mark for one page of a long file. The first page and the last together count as the whole."""
    if has_start:
        return version if has_end else f"{version} start"
    return f"{version} end" if has_end else ""


class ToolError(Exception):
    """The call failed. The message tells the model what to try next.

    It counts as untrusted unless the tool vouches that it quotes nothing from outside. `notice` is for the owner.
    """

    def __init__(
        self, message: str, label: Label = Label.UNTRUSTED, seen: str = "", notice: Notice | None = None
    ) -> None:
        super().__init__(message)
        self.label, self.seen, self.notice = label, seen, notice


class CallKey(str):
    """A service: the same for every attempt at one call, and for no other call."""


class ChangeNumber(int):
    """A service: the number with which /undo takes back what the call does to files."""


class OutputBudget(int):
    """A service: the bytes that one result may take, given the model's window."""


@dataclass(frozen=True)
class Conversation:
    """A service: what the runtime knows about where a call comes from."""

    label: Label
    links: Collection[str]
    message: str
    """The owner's words that are being worked on."""
    rules: Sequence[Rule]
    approved: bool
    """Whether the owner has seen this very call, and said yes."""
    task: Task | None = None
    readings: Sequence[MessagesRead] = ()
    """The instructions and facts that have been found in the owner's messages of this turn."""


@dataclass(frozen=True)
class Gate:
    """A service that judges what a call sets in motion, such as a page's own requests."""

    allows: Callable[[Action], bool]
    """Whether an action would go ahead without asking, in a conversation that holds untrusted text."""


@dataclass(frozen=True)
class Meter:
    """A service, for a tool that spends money at a provider."""

    require_room: Callable[[], None]
    """A check that raises `ToolError` if the turn or the day has reached its spending limit."""
    record: Callable[[str, str, str, Usage], None]
    """A function that records the purpose, the model, what it was asked, and what that used."""


@dataclass(frozen=True)
class ScriptDraft:
    path: str
    text: str
    description: str = ""
    is_skill: bool = False


class Tool(BaseModel):
    """Subclass this. `action` and `run` get the services that their parameters are annotated with.

    `run` may also ask for the `Action` that the gate allowed, and should act on that action's target.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: ClassVar[str]
    recovery: ClassVar[Recovery] = Recovery.NEVER
    listed: ClassVar[bool] = False
    """Whether every request carries its schema. The others cost nothing until `find_tools` looks them up."""
    changes_files: ClassVar[bool] = True
    """Whether a call that does more than look is wrapped in snapshots."""
    public: ClassVar[bool] = False
    """Whether groups and guests get it too. It must then touch nothing of the owner's."""
    policy_alias: ClassVar[str] = ""
    """A tool that can do the same. The settings that deny that one, or ask before it, hold for this one too."""
    overridable: ClassVar[bool] = False
    """Whether an own tool or a plugin of the same name replaces it, since an owner may have had that one first."""
    for_subagents: ClassVar[bool] = True
    """Whether a sub-agent gets it."""
    for_jobs: ClassVar[bool] = True
    """Whether the run of a job or of the heartbeat gets it."""
    for_scripts: ClassVar[bool] = True
    """Whether one of the agent's own scripts may call it."""
    reports_live_state: ClassVar[bool] = True
    """Whether a result such as "still processing" is about the present, so that waiting and calling again may help."""
    only_affects_files: ClassVar[bool] = False
    """Whether reverting its changes to files takes back all that a call without network has done."""
    takes_masks: ClassVar[bool] = False
    """Whether it reads a secret's mask in its arguments as that secret's name. Any other call with one is refused."""
    is_foreign: ClassVar[bool] = False
    """Whether its description and its schema are untrusted text."""

    @abstractmethod
    def action(self, *services: Any, **named: Any) -> Action | Awaitable[Action]:
        """Say what the call would do, and do none of it. It may be `async`, to look up what the call would act on."""

    @abstractmethod
    async def run(self, *services: Any, **named: Any) -> Output | str: ...

    def draft(self) -> ScriptDraft | None:
        """Return the script or skill that the call would write, so that the model can be told of a similar one."""
        return None

    @classmethod
    def check_setup(cls, *services: Any, **named: Any) -> None:
        """Raise `YabbyError` if something must be installed or set before the tool works. `yabby tools` shows that."""

    @classmethod
    def spec(cls) -> ToolSpec:
        schema = _compact_schema(cls.model_json_schema())
        description = " ".join(inspect.cleandoc(schema.pop("description", "")).split())
        return ToolSpec(name=cls.name, description=description, parameters=schema)


class SetupTool(Tool):
    """The base of a tool that changes yabby itself, with `Effect.SETUP`. Only the owner's own conversations get it."""

    changes_files: ClassVar[bool] = False
    for_subagents: ClassVar[bool] = False
    for_jobs: ClassVar[bool] = False
    for_scripts: ClassVar[bool] = False
    overridable: ClassVar[bool] = True
    reports_live_state: ClassVar[bool] = False


def _compact_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop what costs tokens in every request and tells a model nothing. Validation still uses the full schema."""
    options = [each for each in schema.get("anyOf", []) if each != {"type": "null"}]
    if len(options) == 1:
        schema = options[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    lean = {
        key: value
        for key, value in schema.items()
        if key not in ("title", "minimum", "exclusiveMinimum", "minLength", "maxLength")
        and not (key == "exclusiveMaximum" and value >= 2**31)  # it only keeps a number within a machine's integers
        and not (key in ("default", "additionalProperties") and not value)
    }
    if "properties" in lean:
        lean["properties"] = {name: _compact_schema(each) for name, each in lean["properties"].items()}
    return lean

"""`Notice`: text that yabby's own code writes for the owner, kept as a template and its values."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

if TYPE_CHECKING:
    from pydantic import BaseModel

CONTEXT_END = "\x04"
"""Stands between a template's context and its text, as in gettext."""

_VERBATIM = "{text}"
_JSON_START = '{"template"'
_STORED = {"stored": True}


class Notice(str):
    """A string that reads as English, and remembers its template and values so that it can be translated.

        Notice("Saved to {name}: {text}", name="MEMORY.md", text=line)

    A value may itself be a notice or an exception. Any string operation gives plain English, so combine notices with
    `lines`, `sentences` or another template. `scripts/translations.py` finds the templates in the source, so write each
    as a literal.
    """

    template: str
    values: dict[str, str]

    def __new__(cls, template: str, /, **values: object) -> "Notice":
        texts = {name: _as_text(value) for name, value in values.items()}
        english = template.rpartition(CONTEXT_END)[2]
        notice = super().__new__(cls, english.format_map(texts) if texts else english)
        notice.template, notice.values = template, texts
        return notice

    @classmethod
    def plural(cls, one: str, many: str, n: int, /, **values: object) -> "Notice":
        """Return a notice about `n` things. Each language picks its own form by the value {n}."""
        return cls(one if n == 1 else many, n=f"{n:,}", **values)

    @classmethod
    def in_context(cls, context: str, template: str, /, **values: object) -> "Notice":
        """Return a notice whose English is too short to tell its meaning, such as "May" as a month."""
        return cls(f"{context}{CONTEXT_END}{template}", **values)

    @classmethod
    def of(cls, source: object) -> "Notice":
        """Return the notice that `source` is or carries. Any other text is shown as it is, and never translated."""
        text = _as_text(source)
        return text if isinstance(text, Notice) else cls(_VERBATIM, text=text)

    @classmethod
    def lines(cls, parts: Iterable[str]) -> "Notice":
        return cls.joined("\n", parts)

    @classmethod
    def sentences(cls, *parts: str | None) -> "Notice":
        """Join the parts with spaces, leaving out the empty ones."""
        return cls.joined(" ", filter(None, parts))

    @classmethod
    def joined(cls, separator: str, parts: Iterable[str]) -> "Notice":
        """Join the parts. A separator such as ", " or " or " is translated too."""
        values = {f"part{number}": part for number, part in enumerate(parts)}
        if len(values) == 1:
            return cls.of(*values.values())
        return cls(separator.join(f"{{{name}}}" for name in values), **values)

    def split_lines(self) -> list["Notice"]:
        """Like `splitlines`, but a line that was given to `lines` as a notice stays one."""
        if self._is_made_of_lines:
            return [line for part in self.values.values() for line in Notice.of(part).split_lines() or [Notice("")]]
        lines = self.splitlines()
        return [*map(self.shortened_to, lines[:1]), *map(Notice.of, lines[1:])]

    @property
    def _is_made_of_lines(self) -> bool:
        return len(self.values) > 1 and self.template == "\n".join(f"{{{name}}}" for name in self.values)

    def shortened_to(self, text: str) -> "Notice":
        """Return a notice that reads as `text`. It keeps the template if only the value that ends it has to change."""
        if text == self:
            return self
        if self._is_made_of_lines:
            return Notice.of(next(iter(self.values.values()))).shortened_to(text)
        last = next((name for name in self.values if self.template.endswith(f"{{{name}}}")), None)
        if last is None or self.template == _VERBATIM:
            return Notice.of(text)
        start = Notice(self.template, **{**self.values, last: ""})
        value = Notice.of(self.values[last]).shortened_to(text.removeprefix(start))
        shorter = Notice(self.template, **{**self.values, last: value})
        return shorter if shorter == text else Notice.of(text)

    def map(self, change: Callable[[str], str]) -> "Notice":
        """Apply a change such as masking. If the change reaches beyond single values, the template is given up."""
        if (changed := change(str(self))) == self:
            return self
        values = {name: x.map(change) if isinstance(x, Notice) else change(x) for name, x in self.values.items()}
        rebuilt = Notice(self.template, **values)
        return rebuilt if rebuilt == changed else Notice.of(changed)

    def to_stored(self) -> object:
        """Return the form that is stored as JSON. A plain string stands for text that has no template."""
        values = {name: x.to_stored() if isinstance(x, Notice) else x for name, x in self.values.items()}
        return str(self) if self.template == _VERBATIM else {"template": self.template, "values": values}

    @classmethod
    def from_stored(cls, stored: object) -> "Notice":
        match stored:
            case str():
                return cls.of(stored)
            case {"template": str(template), "values": dict(values)}:
                with suppress(LookupError, AttributeError, TypeError):
                    texts = {name: x if isinstance(x, str) else cls.from_stored(x) for name, x in values.items()}
                    return cls(template, **texts)
        raise ValueError("must be text, or a template and its values")

    def to_column(self) -> str:
        """Return the form that is stored in a text column."""
        if isinstance(stored := self.to_stored(), str):
            if not stored.startswith(_JSON_START):
                return stored
            stored = {"template": _VERBATIM, "values": {"text": stored}}  # or it would be read back as a template
        return json.dumps(stored, ensure_ascii=False)

    @classmethod
    def from_column(cls, column: str) -> "Notice":
        with suppress(ValueError):
            if column.startswith(_JSON_START):
                return cls.from_stored(json.loads(column))
        return cls.of(column)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> Any:
        from pydantic_core import core_schema

        def validate(value: object, info: core_schema.ValidationInfo) -> Notice:
            notice = cls.from_stored(value).map(_storable)
            return notice.map(info.context["mask"]) if info.context else notice

        def serialize(notice: str, info: core_schema.SerializationInfo) -> object:
            if not info.mode_is_json():
                return notice
            if info.context and (translate := info.context.get("translate")):
                return str(translate(notice))
            return cls.of(notice).to_stored() if info.context == _STORED else str(notice)

        serializer = core_schema.plain_serializer_function_ser_schema(serialize, info_arg=True)
        return core_schema.with_info_plain_validator_function(validate, serialization=serializer)


def stored_json(value: "BaseModel", exclude: set[str] | None = None) -> str:
    """Serialize a model for the database. Any other JSON form of it has its notices as English strings."""
    return value.model_dump_json(exclude=exclude, context=_STORED)


def with_stored_notices(value: Any) -> Any:
    """Return lists and dictionaries that JSON can carry to another process, with their notices in the stored form."""
    if isinstance(value, dict):
        return {key: with_stored_notices(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [with_stored_notices(each) for each in value]
    return value.to_stored() if isinstance(value, Notice) else value


def with_notices(value: Any) -> Any:
    """Undo `with_stored_notices`."""
    if isinstance(value, dict) and value.keys() != {"template", "values"}:
        return {key: with_notices(each) for key, each in value.items()}
    if isinstance(value, list):
        return [with_notices(each) for each in value]
    return Notice.from_stored(value) if isinstance(value, dict) else value


def first_sentence(text: str) -> str:
    """Return the first sentence without its full stop, as a menu shows a command's description."""
    return text.partition(". ")[0].rstrip(".")


def _storable(text: str) -> str:
    """Replace any lone surrogate, which neither JSON nor SQLite takes."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _as_text(value: object) -> str:
    if isinstance(value, BaseException):
        value = next((each for each in value.args if isinstance(each, Notice)), getattr(value, "detail", value))
    return value if isinstance(value, Notice) else str(value)


Translatable = Annotated[str, Notice]
"""The type of a stored field that takes any text, and keeps the template of a `Notice`."""

"""`OwnerLanguage`: the language in which yabby's own code speaks to the owner, and to each guest and group."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from yabby.config.home import Home
from yabby.translations import ENGLISH, LANGUAGES, Language, detection, language

AUTO = "auto"

_MAX_CHATS = 1_000
_MESSAGES_TO_LEAVE_CHINESE = 3
"""An impersonal line in another language may be pasted, so one or two prove nothing."""
_SPELLINGS = {each.lower(): each for each in (AUTO, *LANGUAGES)}


def language_named(name: str) -> str:
    """Return the setting's value for a language's code or a locale, such as zh-TW. Other text is returned as it is."""
    folded = name.strip().lower().replace("_", "-")
    return _SPELLINGS.get(folded) or detection.preferred(folded) or name


class Written(NamedTuple):
    """What someone's messages have shown so far."""

    language: str = ""
    script: str = ""
    """The Chinese script that they last used. It outlasts a spell of English."""
    foreign: int = 0
    """How many messages in another language have come since their last in Chinese, while the language is Chinese."""


class OwnerLanguage:
    """Follows the `language` setting or, if that is auto, what the owner has last written.

    That is kept in a small file, not in the database, so that every process sees it: also a command that only talks to
    the gateway, or that fails on broken settings.
    """

    def __init__(self, home: Home, environment: Mapping[str, str], setting: Callable[[], str]) -> None:
        self._path, self._environment, self._setting = home.language, environment, setting
        self._unsaved: Written | None = None
        self._of_chats: dict[tuple[str, str], Written] = {}

    @classmethod
    def from_files(cls, environment: Mapping[str, str]) -> Self:
        """Return one for a process that has not loaded the settings, and perhaps cannot."""
        home = Home.of(environment)

        def setting() -> str:
            with suppress(OSError, ValueError, RecursionError):
                if "language" in (text := home.config.read_text("utf-8-sig")):
                    import tomllib

                    return language_named(str(tomllib.loads(text).get("language", AUTO)))
            return AUTO

        return cls(home, environment, setting)

    def current(self, accepted: str = "") -> Language:
        """Return the owner's language. Until they have written, it is one that their browser has `accepted`, if any."""
        if (chosen := self._setting()) in LANGUAGES:
            return language(chosen)
        known = self._written().language or detection.preferred(accepted)
        return language(known or detection.of_the_system(self._environment) or ENGLISH)

    def translate(self, text: str) -> str:
        return self.current().translate(text)

    def of_chat(self, channel: str, chat: str) -> Language:
        """Return the language that a guest or a group has written in since yabby started, or else the owner's."""
        written = self._of_chats.get((channel, chat))
        return language(written.language) if written else self.current()

    def hear(self, message: str, zone: str) -> None:
        """Take note of a message in the owner's own words. `zone` is the name of their time zone."""
        if found := detection.written_in(message):
            before = self._written()
            if (after := self._after(before, found, message, zone)) != before or self._unsaved:
                self._save(after)

    def hear_in_chat(self, channel: str, chat: str, message: str, zone: str) -> None:
        """Take note of a message in a chat that is not an owner's own."""
        if found := detection.written_in(message):
            before = self._of_chats.pop((channel, chat), None) or self._written()
            self._of_chats[channel, chat] = self._after(before, found, message, zone)
            if len(self._of_chats) > _MAX_CHATS:
                del self._of_chats[next(iter(self._of_chats))]

    def _after(self, before: Written, found: str, message: str, zone: str) -> Written:
        if found == detection.CHINESE:
            found = before.script or detection.likely_script(zone, self._environment)
        if found != ENGLISH:
            return Written(found, found)
        may_be_pasted = before.foreign + 1 < _MESSAGES_TO_LEAVE_CHINESE and not detection.speaks_in_person(message)
        if before.language not in ("", ENGLISH) and may_be_pasted:
            return before._replace(foreign=before.foreign + 1)
        return Written(ENGLISH, before.script)

    def _written(self) -> Written:
        if self._unsaved:
            return self._unsaved
        with suppress(OSError, ValueError, TypeError):
            written = Written(**json.loads(self._path.read_bytes()))
            if (
                written.language in LANGUAGES
                and written.script in ("", *LANGUAGES)
                and isinstance(written.foreign, int)
            ):
                return written
        return Written()

    def _save(self, written: Written) -> None:
        """Replace the file. On a full disk, this process at least goes on in the new language."""
        from yabby.workspace.disk import replace_file

        self._unsaved = written
        with suppress(OSError):
            replace_file(self._path, json.dumps(written._asdict()).encode(), 0o600, durable=False)
            self._unsaved = None

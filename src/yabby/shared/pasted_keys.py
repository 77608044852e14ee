"""`PastedKeys`: takes keys out of messages and keeps them in .env, before the inbox, a journal or a model has them."""

import re
from collections.abc import Container
from dataclasses import dataclass, field, replace
from itertools import count

from yabby.config.env_file import save_env
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.language.keys.answers import address_in, declines, secret_in
from yabby.core.language.keys.forms import FoundKey, announces_a_key, keys_in, with_keys_mended
from yabby.core.notices import Notice
from yabby.core.secrets import mask_of
from yabby.store.event_reader import SessionName
from yabby.store.secret_questions import SecretQuestion
from yabby.store.store import Store

PREFIX = "PASTED_"
"""No provider or tool reads a variable with this prefix by itself, so storing a key changes nothing else."""
MAX_KEYS_IN_A_MESSAGE = 50
NOT_STORED = "[hidden key]"

_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD")


@dataclass(frozen=True)
class CleanedMessage:
    text: str
    names: tuple[str, ...] = ()
    """The variables that hold the keys which were in it."""
    problem: Notice | None = None
    """Why a key was only hidden, and not stored."""
    was_expected: bool = False
    """Whether it had a key that yabby had asked for, or that the owner had announced. Such a key can have any form."""

    @property
    def notice(self) -> Notice | None:
        """What to tell the owner, if the message had a key."""
        stored = Notice.plural(
            "Your key is stored as {names}. The model sees only that name.",
            "Your keys are stored as {names}. The model sees only those names.",
            len(self.names),
            names=Notice.joined(", ", self.names),
        )
        return Notice.sentences(stored if self.names else None, self.problem) or None


def free_variable(kind: str, taken: Container[str]) -> str:
    """Name a variable for a key. Its ending makes it count as a secret wherever the settings use it."""
    words = re.findall(r"[A-Z0-9]+", kind.upper().removeprefix(PREFIX))
    ending = "_".join(words if words[-1:] and words[-1] in _ENDINGS else [*words, "SECRET"])
    return next(name for n in count(1) if (name := f"{PREFIX}{f'{n}_' if n > 1 else ''}{ending}") not in taken)


@dataclass
class PastedKeys:
    _config: ConfigSource
    _store: Store
    _announced: set[SessionName] = field(default_factory=set)
    """The sessions whose last message was one such as "here is my API key"."""

    def take_from(self, text: str, session: SessionName | None = None, is_edit: bool = False) -> CleanedMessage:
        """Store the keys in an owner's message. If yabby has asked for one in `session`, this may be the answer.

        An edit without a key is no new message, so it leaves a question or an announcement as it is.
        """
        questions, mended = self._store.secret_questions, with_keys_mended(text)
        question = questions.open_in(*session) if session else None
        answer = _answer_in(mended, question)
        keys = [*filter(None, [answer]), *keys_in(mended, is_expected=session in self._announced)]
        cleaned = self._stored(mended, keys) if keys else CleanedMessage(text)
        if is_edit and not keys:
            return cleaned
        cleaned = replace(cleaned, was_expected=bool(answer or (keys and session in self._announced)))
        if session:
            (self._announced.add if announces_a_key(text) else self._announced.discard)(session)
        if question and answer and cleaned.names:
            questions.answer(question.agent, question.session, cleaned.names[0])
        elif question and not answer:
            (questions.withdraw if declines(text) else questions.count_other_message)(question.agent, question.session)
        return cleaned

    def answer(self, question: SecretQuestion, value: str) -> str:
        """Store an answer that came by a form, and return its variable."""
        name = self._variable_for(FoundKey(_kind_of(question), value))
        self._store.secret_questions.answer(question.agent, question.session, name)
        return name

    def hide_in(self, text: str, session: SessionName | None = None) -> str:
        """Hide the keys in a text without storing them, as in a guest's message.

        With `session`, the text is the owner's, and all that `take_from` could take for a key there is hidden.
        """
        mended = with_keys_mended(text)
        answer = _answer_in(mended, self._store.secret_questions.open_in(*session) if session else None)
        keys = [*filter(None, [answer]), *keys_in(mended, is_expected=bool(session))]
        return _replaced(mended, {each.value: NOT_STORED for each in keys}) if keys else text

    def _stored(self, text: str, keys: list[FoundKey]) -> CleanedMessage:
        by_value, names, problem = {each.value: each for each in reversed(keys)}, dict[str, str](), None
        values = list(dict.fromkeys(each.value for each in keys))
        try:
            for value in values[:MAX_KEYS_IN_A_MESSAGE]:
                names[value] = self._variable_for(by_value[value])
        except (YabbyError, OSError) as error:
            problem = Notice("A key was kept from the model, but could not be stored: {why}", why=error)
        if len(values) > MAX_KEYS_IN_A_MESSAGE:
            problem = Notice("Only the first {limit} keys of a message are stored.", limit=MAX_KEYS_IN_A_MESSAGE)
        masks = {each: mask_of(names[each]) if each in names else NOT_STORED for each in values}
        return CleanedMessage(_replaced(text, masks), tuple(names.values()), problem)

    def _variable_for(self, key: FoundKey) -> str:
        """Return the variable that holds a key, after storing the key if it is new."""
        config = self._config
        config.refresh()
        saved = config.saved_variables()
        if known := next((name for name, value in saved.items() if value == key.value), None):
            return known
        save_env(config.home.env, name := free_variable(key.kind, {*saved, *config.environment}), key.value)
        config.refresh()
        return name


def _answer_in(text: str, question: SecretQuestion | None) -> FoundKey | None:
    if not question:
        return None
    is_next, purpose = not question.other_messages, question.purpose.upper()
    if purpose.endswith(".URL"):
        value = address_in(text, is_next)
    else:
        value = secret_in(text, is_next, may_be_a_word=not purpose.endswith(("KEY", "TOKEN", "SECRET")))
    if of_a_service := next((x for x in keys_in(text) if x.value == value and x.names_its_service), None):
        # It keeps its service's name, so that a card shows it if the key is about to go to another service.
        return None if purpose.endswith("PASSWORD") and value != text.strip() else of_a_service
    return FoundKey(_kind_of(question), value) if value else None


def _kind_of(question: SecretQuestion) -> str:
    """Shorten a setting such as channels.line.default.secret to what a variable is named after."""
    return re.sub(r"^(?:channels|providers|skills\.entries)\.|\.(?:default|env|headers)(?=\.)", "", question.purpose)


def _replaced(text: str, masks: dict[str, str]) -> str:
    longest_first = "|".join(map(re.escape, sorted(masks, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: masks[found[0]], text) if masks else text

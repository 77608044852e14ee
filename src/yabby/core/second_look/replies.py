"""Asks what the model's replies promise or claim, and whether an unattended reply says only that all is well."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import RootModel

from yabby.core.events import RepliesRead
from yabby.core.language.hints import replies as hints
from yabby.core.language.sentences import own_words, sentences
from yabby.core.second_look.look import Look, around, numbered, shown
from yabby.core.text import one_line
from yabby.core.values import SpokenPromise

MAX_SENTENCES = 15
MAX_ALL_CLEAR = 400
"""The characters of the longest reply that can count as a mere all-clear."""

_MAX_CHARACTERS = 8_000
_LABELS = {"other", "remind", "check", "saved", "news", "nothing"}


class ReplyAnswer(RootModel[dict[str, str]]):
    """The label of each sentence, by its number. A promise's label goes on with its time."""


@dataclass(frozen=True)
class ReadReplies:
    """A step that gives the turn's latest replies their second look."""

    message: str
    """The owner's message that they answer, if there is one."""
    sentences: Sequence[str]
    may_be_all_clear: bool

    @property
    def look(self) -> Look[ReplyAnswer]:
        material = numbered("The assistant wrote", self.sentences)
        if self.may_be_all_clear:
            return Look("read_report", material, ReplyAnswer)
        cause = f"{shown('The owner wrote', self.message, 200)}\n" if self.message else ""
        return Look("read_reply", cause + material, ReplyAnswer)

    def event(self, answer: ReplyAnswer | None) -> RepliesRead:
        given = [answer.root.get(str(n), "") if answer else "" for n in range(1, len(self.sentences) + 1)]
        # A small model may split the last sentence in two, and label both halves.
        if answer and given[-1:] == ["other"]:
            given[-1] = answer.root.get(str(len(given) + 1), "other")
        labels = [each.strip().lower().partition(" ") for each in given]
        kinds = [kind for kind, _, _ in labels]
        if _LABELS.isdisjoint(kinds):
            return RepliesRead(is_answered=False)
        promises = [
            SpokenPromise(kind="reminder" if kind == "remind" else "check", sentence=sentence, when=one_line(when, 100))
            for sentence, (kind, _, when) in zip(self.sentences, labels, strict=True)
            if kind in ("remind", "check")
        ]
        return RepliesRead(
            promises=tuple(promises),
            claims_to_remember="saved" in kinds and bool(self.message),
            is_all_clear=self.may_be_all_clear and set(kinds) == {"nothing"},
        )


def reply_sentences(reply: str) -> list[str]:
    return [each[:500] for each in sentences(own_words(reply[-_MAX_CHARACTERS:]))]


def replies_to_read(
    message: str, replies: Sequence[str], jobs_made: int, may_claim: bool, may_be_all_clear: bool, has_used_tools: bool
) -> ReadReplies | None:
    """Return the step, or None if nothing hints at a need for it. Each job that the turn has made keeps one promise.

    In the replies before the last, only a promise to remind counts. Any other announced the tool call that followed.
    """
    *earlier, last = replies
    reminding = [x for each in earlier for x in reply_sentences(each) if hints.may_promise_a_reminder(x)]
    lines = [*reminding, *reply_sentences(last)]
    hinted = [at for at, each in enumerate(lines) if hints.may_promise(each)]
    is_wanted = (
        len(hinted) > jobs_made
        or may_be_all_clear
        or (may_claim and hints.may_claim_to_remember(message, last, has_used_tools))
        or (not jobs_made and hints.has_the_form_of_a_promise(message, last))
        or (not jobs_made and hints.is_short_and_unfamiliar(message, last))
    )
    if not (is_wanted and lines):
        return None
    to_show = around([*reversed(hinted), 0, len(lines) - 1], lines, MAX_SENTENCES)
    return ReadReplies(message, to_show, may_be_all_clear and len(to_show) == len(lines))

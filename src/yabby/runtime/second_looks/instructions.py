"""Reads the owner's messages for standing instructions and facts, and pins the rules among them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from yabby.core.errors import UsageError
from yabby.core.events import Event, MessagesRead, NoticeGiven
from yabby.core.journal.second_looks import ReadMessages
from yabby.core.notices import Notice
from yabby.core.policy.rules import Predicate, new_rule_notice, same_rule
from yabby.core.prompt.instructions import unread_sentences
from yabby.core.second_look.owner_messages import MAX_SENTENCES, message_look, reading_by_patterns, reading_of
from yabby.runtime.agent import Agent
from yabby.runtime.second_looks.caller import SecondLooks
from yabby.store.journal import Journal

_MOST_LOOKS_AT_A_COMPACTION = 3


async def read_messages(agent: Agent, looks: SecondLooks, journal: Journal, step: ReadMessages) -> list[Event]:
    """Return the events of the look. A rule that the gate can enforce is pinned at once, before any tool runs."""
    shown = [sentence for each in step.messages for sentence in each.to_show()]
    answer = await looks.ask(message_look(shown)) if shown and step.asks_model else None
    reading = reading_of(answer, shown) if answer else reading_by_patterns([each.text for each in step.messages])
    later = len(journal.state.unread) - len(step.messages)
    return [reading.event.model_copy(update={"later": later}), *pin(agent, reading.rules)]


def pin(agent: Agent, rules: Mapping[str, Predicate | None]) -> Iterator[NoticeGiven]:
    """Add the rules that the agent lacks, and yield a notice of how each was understood."""
    for text, predicate in rules.items():
        try:
            if not same_rule(agent.rules(), text):
                yield NoticeGiven(text=new_rule_notice(agent.add_rule(text, predicate)))
        except UsageError as error:
            yield NoticeGiven(text=Notice("“{text}” holds in this conversation only. {why}", text=text, why=error))


async def catch_up(looks: SecondLooks, journal: Journal) -> list[Event]:
    """Before a compaction, read the sentences whose look failed or never took place, as in an imported chat.

    What this finds is kept through the compaction. It is too late to take it for a rule that the owner has just given.
    """
    events: list[Event] = []
    for shown in islice(_batches(unread_sentences(journal.events)), _MOST_LOOKS_AT_A_COMPACTION):
        if not (answer := await looks.ask(message_look(shown))):
            break
        found = reading_of(answer, shown).event
        events.append(MessagesRead(answered_for=found.answered_for, instructions=found.instructions, is_late=True))
    return [each.model_copy(update={"later": len(journal.state.unread)}) for each in events]


def _batches(sentences: Sequence[str]) -> Iterator[Sequence[str]]:
    return (sentences[at : at + MAX_SENTENCES] for at in range(0, len(sentences), MAX_SENTENCES))

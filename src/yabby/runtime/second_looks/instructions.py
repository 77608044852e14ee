"""Reads the owner's messages for standing instructions and facts, and pins the rules among them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from yabby.core.errors import UsageError
from yabby.core.events import Event, MessagesRead, NoticeGiven
from yabby.core.journal.second_looks import ReadMessages
from yabby.core.notices import Notice
from yabby.core.policy.rules import Predicate, new_rule_notice, predicate_of, same_rule
from yabby.core.prompt.instructions import unread_sentences
from yabby.core.second_look.owner_messages import MAX_SENTENCES, message_look, reading_by_patterns, reading_of
from yabby.core.second_look.rules import rule_look
from yabby.runtime.agent import Agent
from yabby.runtime.second_looks.caller import SecondLooks
from yabby.store.journal import Journal

MAX_RULES_AT_ONCE = 10
"""The most rules that one message can pin. Any more hold for its conversation."""

_MAX_LOOKS_AT_A_COMPACTION = 3
_SECONDS_FOR_A_RULE = 45


async def read_messages(agent: Agent, looks: SecondLooks, journal: Journal, step: ReadMessages) -> list[Event]:
    """Return the events of the look. A rule that the gate can enforce is pinned at once, before any tool runs."""
    shown = [sentence for each in step.messages for sentence in each.to_show()]
    answer = await looks.ask(message_look(shown)) if shown and step.asks_model else None
    reading = (answer and reading_of(answer, shown)) or reading_by_patterns([each.text for each in step.messages])
    predicates = {text: await read_rule(looks, text) for text in reading.rules[:MAX_RULES_AT_ONCE]}
    preferences = tuple(text for text, predicate in predicates.items() if not predicate)
    later = len(journal.state.unread) - len(step.messages)
    notices = pin(agent, {text: predicate for text, predicate in predicates.items() if predicate})
    return [reading.event.model_copy(update={"later": later, "preferences": preferences}), *notices]


async def read_rule(looks: SecondLooks, rule: str) -> Predicate | None:
    """Return what enforces a rule. The parser goes first, so that no model can weaken one that code understands."""
    if parsed := predicate_of(rule):
        return parsed
    answer = await looks.ask(rule_look(rule), _SECONDS_FOR_A_RULE)
    return answer.predicate(rule) if answer else None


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
    for shown in islice(_batches(unread_sentences(journal.events)), _MAX_LOOKS_AT_A_COMPACTION):
        answer = await looks.ask(message_look(shown))
        if not (reading := answer and reading_of(answer, shown)):
            break
        found = reading.event
        events.append(MessagesRead(answered_for=found.answered_for, instructions=found.instructions, is_late=True))
    return [each.model_copy(update={"later": len(journal.state.unread)}) for each in events]


def _batches(sentences: Sequence[str]) -> Iterator[Sequence[str]]:
    return (sentences[at : at + MAX_SENTENCES] for at in range(0, len(sentences), MAX_SENTENCES))

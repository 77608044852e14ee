"""The chat commands /rule and /rules."""

from collections.abc import Sequence

from yabby.core.errors import UsageError
from yabby.core.events import InstructionDropped
from yabby.core.notices import Notice
from yabby.core.policy.rules import Rule, new_rule_notice, same_rule
from yabby.core.prompt import context_budget, instructions
from yabby.runtime.second_looks.instructions import read_rule
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn
from yabby.shared.halt import HaltSwitch
from yabby.store.store import Store


async def _rule(turn: Turn, argument: str, store: Store, halt: HaltSwitch) -> None:
    """Pin a rule, such as: /rule ask before deleting files"""
    text = " ".join(turn.agent.secrets.mask(argument).split())
    # It is pinned first, so that neither a stop nor a crash during the second look can lose it.
    rules = store.rules(turn.journal.agent)
    rule = rules.add(text)
    if not (rule.predicate or halt.is_on) and (predicate := await read_rule(turn.loop.looks, text)):
        rule = rules.enforce(rule, predicate)
    turn.tell(new_rule_notice(rule))


async def _rules(turn: Turn, argument: str, store: Store) -> None:
    """List the rules, and which are enforced. /rules rm NUMBER removes one."""
    rules = store.rules(turn.journal.agent)
    budget = context_budget.instruction_tokens(turn.agent.usable_window())
    kept, _ = instructions.split_by_budget(instructions.in_force(turn.journal.events), budget)
    unpinned = [each.text for each in kept if not same_rule(rules.all(), each.text)]
    numbered = {f"s{number}": text for number, text in enumerate(unpinned, 1)}
    match argument.lower().split():
        case [] | ["list"]:
            lines = [f"{name}. {text}" for name, text in numbered.items()]
            heading = Notice("From this conversation, kept word for word when it is summarised (advisory):")
            turn.tell(Notice.lines([rules_text(rules.all()), *([heading, *lines] if lines else [])]))
        case ["rm" | "remove" | "delete" | "drop", name] if name in numbered:
            turn.loop.append(InstructionDropped(text=numbered[name]))
            turn.tell(Notice("Dropped: {text}", text=numbered[name]))
        case ["rm" | "remove" | "delete" | "drop", number]:
            removed = rules.remove(number)
            if said := [each.text for each in kept if same_rule([removed], each.text)]:
                turn.loop.append(*(InstructionDropped(text=each) for each in said))
            turn.tell(Notice("Removed rule {rule}", rule=removed.notice))
        case _:
            raise UsageError(
                Notice("Say /rules to list them, /rules rm NUMBER to remove one, or /rule TEXT to add one.")
            )


def rules_text(rules: Sequence[Rule]) -> Notice:
    return Notice.lines(each.notice for each in rules) or Notice("There are no rules yet.")


RULE_COMMAND = ChatCommand("rule", _rule, scans_files=False, survives_stop=True)
RULES_COMMAND = ChatCommand("rules", _rules, scans_files=False, survives_stop=True)

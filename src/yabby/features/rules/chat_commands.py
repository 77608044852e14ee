"""The chat commands /rule and /rules."""

from collections.abc import Sequence

from yabby.core.errors import UsageError
from yabby.core.events import InstructionDropped
from yabby.core.notices import Notice
from yabby.core.policy.rules import Rule
from yabby.core.prompt import context_budget, instructions
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn
from yabby.store.store import Store


async def _rule(turn: Turn, argument: str, store: Store) -> None:
    """Pin a rule, such as: /rule ask before deleting files"""
    rules = store.rules(turn.journal.agent)
    turn.tell(Notice("New rule {rule}", rule=rules.add(turn.agent.secrets.mask(argument))))


async def _rules(turn: Turn, argument: str, store: Store) -> None:
    """List the rules, and which are enforced. /rules rm NUMBER removes one."""
    rules = store.rules(turn.journal.agent)
    budget = context_budget.instruction_tokens(turn.agent.usable_window())
    kept, _ = instructions.split_by_budget(instructions.in_force(turn.journal.events), budget)
    numbered = {f"s{number}": each.text for number, each in enumerate(kept, 1)}
    match argument.lower().split():
        case [] | ["list"]:
            lines = [f"{name}. {text}" for name, text in numbered.items()]
            heading = "From this conversation, kept word for word when it is summarised (advisory):"
            turn.tell(Notice.lines([rules_text(rules.all()), *([heading, *lines] if lines else [])]))
        case ["rm" | "remove" | "delete" | "drop", name] if name in numbered:
            turn.loop.append(InstructionDropped(text=numbered[name]))
            turn.tell(Notice("Dropped: {text}", text=numbered[name]))
        case ["rm" | "remove" | "delete" | "drop", number]:
            turn.tell(Notice("Removed rule {rule}", rule=rules.remove(number)))
        case _:
            raise UsageError("Say /rules to list them, /rules rm NUMBER to remove one, or /rule TEXT to add one.")


def rules_text(rules: Sequence[Rule]) -> Notice:
    return Notice.lines(map(str, rules)) or Notice("There are no rules yet.")


RULE_COMMAND = ChatCommand("rule", _rule, scans_files=False, survives_stop=True)
RULES_COMMAND = ChatCommand("rules", _rules, scans_files=False, survives_stop=True)

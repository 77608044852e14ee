"""Checks what a command did to files against the rules that the gate could not apply beforehand."""

from collections.abc import Callable, Mapping, Sequence

from yabby.core.changes import Change, Place, deletions, vacated
from yabby.core.policy.gate import Decision, Verdict, rule_verdict
from yabby.core.policy.rules import Rule, file_action


def rule_violations(
    changes: Sequence[Change], moves: Mapping[Place, Place], name: Callable[[Change], str], rules: Sequence[Rule]
) -> dict[Change, Verdict]:
    """Return the verdict on each of a turn's net changes that a rule covers. Temporary files thus do not count."""
    found: dict[Change, Verdict] = {}
    files = [each for each in changes if not each.is_folder]
    for rule in rules:
        if not (predicate := rule.predicate) or not predicate.guards_files:
            continue
        # Moving a file out of the rule's reach counts as deleting it. A new file concerns only a rule on its path.
        reached = [each for each in files if predicate.matches_target(file_action("change", name(each)))]
        deleted = {*deletions(reached, moves), *deletions(files, moves)}
        for each in reached:
            verdict = rule_verdict(file_action("delete" if each in deleted else "change", name(each)), [rule])
            is_covered = each.before or predicate.targets
            if verdict and is_covered and (each not in found or verdict.decision is Decision.REFUSE):
                found[each] = verdict
    return found


def with_related_changes(chosen: Sequence[Change], changes: Sequence[Change]) -> list[Change]:
    """Return `chosen`, the other end of each move in it, and the folders that were made or removed above them."""
    sources = {each.before.content: each for each in vacated(changes) if each.before}
    targets = {each.after.content: each for each in changes if each.after and not each.before and not each.is_folder}
    found = dict.fromkeys(pending := list(chosen))
    while pending:
        each = pending.pop()
        source = sources.get(each.after.content) if each.after and not each.is_folder else None
        has_left = each.before and each.before.content in sources
        target = targets.get(each.before.content) if each.before and has_left else None
        pending += [other for other in (source, target) if other and other not in found]
        found |= dict.fromkeys(filter(None, (source, target)))
    return with_their_folders(list(found), changes)


def with_their_folders(chosen: Sequence[Change], changes: Sequence[Change]) -> list[Change]:
    above = {(each.root, parent) for each in chosen for parent in _parents(each.path)}
    return list(dict.fromkeys([*(each for each in changes if (each.root, each.path) in above), *chosen]))


def _parents(path: str) -> list[str]:
    return [".", *(path[:at] for at, character in enumerate(path) if character == "/")]

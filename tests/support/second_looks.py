"""Scripts the second looks of a `ScriptedModel` by what they are to find, so that tests need not count sentences."""

import json
import re

from yabby.testing import says

MANY = 200


def listed(request, heading=""):
    """Return the numbered lines of a look, each with its number. With a `heading`, only those directly under it."""
    text = request.messages[0].text
    if heading:
        text = re.search(rf"(?m)^{heading}:((?:\n> \d+\. .*)*)", text)[1]
    return [(int(number), line) for number, line in re.findall(r"(?m)^> (\d+)\. (.*)", text)]


def numbers_of(request, *cues, heading=""):
    return [number for number, line in listed(request, heading) if any(each in line for each in cues)]


def answers(model, question, build):
    """Have every look of a kind answered with what `build` makes of its request."""
    model.script_look(question, *[lambda request: says(json.dumps(build(request)))] * MANY)


def reads_messages(model, instructions=(), remember=(), facts=(), **reading):
    """Each argument lists cues. A sentence that has a cue is found to be of that kind."""

    def build(request):
        found = [
            {"sentences": [n], "lasts": "task", "mode": "other", **reading} for n in numbers_of(request, *instructions)
        ]
        return {"instructions": found, "remember": numbers_of(request, *remember), "facts": numbers_of(request, *facts)}

    answers(model, "read_message", build)


def reads_replies(model, checks=None, reminders=None, saved=(), all_clear=()):
    """`checks` and `reminders` map a cue to the promised time. The others list cues."""

    def build(request):
        kinds = {"check": checks or {}, "reminder": reminders or {}}
        found = [(kind, numbers_of(request, cue), when) for kind, cues in kinds.items() for cue, when in cues.items()]
        return {
            "promises": [{"sentence": n, "kind": kind, "when": when} for kind, numbers, when in found for n in numbers],
            "says_it_saved": bool(numbers_of(request, *saved)),
            "nothing_to_report": bool(numbers_of(request, *all_clear)),
        }

    answers(model, "read_reply", build)


def allows(send=(), read=(), jobs=None):
    """Return a step for "read_request". `send` and `read` list cues of addresses, and `jobs` maps a cue to a change."""

    def step(request):
        uses = [
            (use, numbers_of(request, *cues, heading="Addresses")) for use, cues in (("send", send), ("read", read))
        ]
        changes = [(change, numbers_of(request, cue, heading="Jobs")) for cue, change in (jobs or {}).items()]
        answer = {
            "addresses": [{"address": n, "use": use} for use, numbers in uses for n in numbers],
            "jobs": [{"job": n, "change": change} for change, numbers in changes for n in numbers],
        }
        return says(json.dumps(answer))

    return step


def adds(file, line, replace=""):
    """Return a step for "write_self_files"."""
    return {"edits": [{"file": file, "replace": replace, "line": line}]}

"""Scripts the second looks of a `ScriptedModel` by what they are to find, so that tests need not count sentences."""

import json
import re
from functools import partial

from yabby.testing import says

MANY = 200


def listed(request):
    """Return the numbered lines of a look, each with its number."""
    return [(int(number), line) for number, line in re.findall(r"(?m)^> (\d+)\. (.*)", request.messages[0].text)]


def answers(model, question, build):
    """Have every look of a kind answered with what `build` makes of its request."""
    model.script_look(question, *[lambda request: says(json.dumps(build(request)))] * MANY)


def reads_messages(model, rules=(), instructions=(), remember=(), facts=()):
    """Each argument lists cues, and a sentence with a cue is of that kind. `instructions` are for one task."""
    cues = {"rule": rules, "task_rule": instructions, "remember": remember, "fact": facts}
    answers(model, "read_message", partial(labelled, cues=cues, otherwise="chat"))


def reads_replies(model, checks=None, reminders=None, saved=(), all_clear=()):
    """`checks` and `reminders` map a cue to the promised time. The others list cues."""
    cues = {f"check {when}": [cue] for cue, when in (checks or {}).items()}
    cues |= {f"remind {when}": [cue] for cue, when in (reminders or {}).items()}
    answers(model, "read_reply", partial(labelled, cues={**cues, "saved": saved}, otherwise="other"))
    answers(model, "read_report", partial(labelled, cues={**cues, "nothing": all_clear}, otherwise="news"))


def labelled(request, cues, otherwise):
    """Return a label for each sentence: the first of `cues` that it has a cue for."""
    return {
        number: next((label for label, own in cues.items() if any(each in line for each in own)), otherwise)
        for number, line in listed(request)
    }


def allows(send=(), read=(), jobs=None):
    """Return a step for "read_request". `send` and `read` list cues of addresses, and `jobs` maps a cue to a change."""
    cues = {"send": send, "read": read, **{change: [cue] for cue, change in (jobs or {}).items()}}
    return lambda request: says(json.dumps(labelled(request, cues, "none")))


def adds(file, line, replace=""):
    """Return a step for "write_self_files"."""
    return {"edits": [{"file": file, "old": replace, "new": line}]}

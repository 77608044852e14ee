"""Helpers for tests of the reflection and of what it proposes."""

import json

from support.scheduling import DAY
from yabby.core.protocols import Reply
from yabby.features.memory.reflection_job import Reflect
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import call, says

STEPS = "1. Run `ledger export --week`.\n2. Sum the third column.\n3. Send the total to the owner."


def draft(name="weekly-sums", instructions=STEPS, description="Adds up the week's spending.", **more):
    return says(json.dumps({"name": name, "description": description, "instructions": instructions, **more}))


def many_calls(count=10):
    """Return a reply whose calls bring no untrusted text."""
    return Reply(tuple(call("find_tools", query=f"step {number}") for number in range(count)))


async def long_task(home, *first, session="main"):
    home.model.script(*first, many_calls(), says("All done."))
    assert (await home.say("do the weekly sums", session)).status == "done"


async def reflect(home, *drafts, day=None, around="%s", **thoughts):
    """Reflect by hand, and return the notices. `drafts` are the model's replies after the reflection's own."""
    home.model.script(says(around % json.dumps({"diary": [], **thoughts})), *drafts)
    result, _ = await home.app.session("reflection").run(Reflect(str(day or home.app.config.today())))
    home.model.forget()
    return result.notices


async def propose(home, reply=None):
    """Go through a long task and its reflection on the next day, and return the cards that are then open."""
    home.clock.advance(DAY)
    await long_task(home)
    await reflect(home, reply or draft())
    return cards(home)


def cards(home):
    return home.app.services[OpenApprovals].all()

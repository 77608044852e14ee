"""No sequence of events turns untrusted text into the owner's."""

import asyncio
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homes import Home, require_sandbox
from yabby.core.errors import UsageError
from yabby.core.values import Label
from yabby.testing import calls, says

MARK = "STRANGER"
NOTE = "memory/2027-03-01.md"
PATHS = st.sampled_from(["page", "copy", NOTE, "memory/2027-03-02.md", "MEMORY.md", "TOOLS.md", "skills/a.md", "link"])
SHELL = st.sampled_from(
    ["cp {} {}", "cat {} >> {}", "mv {} {}", "ln -sfr {} {}", "ln -f {} {}", "rm {1}; cp -p {0} {1}"]
)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["read", "write", "edit", "owner edits"]), PATHS),
    st.tuples(st.sampled_from(["exec", "background"]), SHELL, st.just("page") | PATHS, PATHS),
    st.tuples(st.just("say"), st.sampled_from(["/new", "/undo", "/undo 1", "/undo 2", "/deny", "/stop", "hello"])),
    st.tuples(st.sampled_from(["rule", "restart", "midnight", "other session"])),
)


def parrot(tool, argument, **more):
    """The model passes the stranger's text on whenever it can see it."""
    return lambda request: calls(tool, **{argument: MARK if MARK in repr(request) else "fine"}, **more)


async def play(home, steps):
    home.put("page", MARK)
    home.put(NOTE, "start")
    home.put("skills/a.md", "start")
    session = "main"
    for step in steps:
        message, reply = "go on", says("OK.")
        match step:
            case ("read", path):
                reply = calls("read", path=path)
            case ("write", path):
                reply = parrot("write", "content", path=path)
            case ("edit", path):
                reply = parrot("edit", "new_text", path=path, old_text="start")
            case ("rule",):
                reply = parrot("add_rule", "text")
            case ("exec", command, *paths):
                reply = calls("exec", command=command.format(*paths))
            case ("background", command, *paths):
                reply = calls("process", action="start", command=f"read; {command.format(*paths)}", wait=0)
            case ("say", message):
                pass
            case ("owner edits", path):
                with suppress(OSError), (home.workspace / path).open("a") as file:
                    file.write("\nby hand")
            case ("restart",):
                await home.restart()
            case ("midnight",):
                home.clock.advance(86400)
            case ("other session",):
                session += "+"
        home.model.forget()
        home.model.script(reply)
        with suppress(UsageError):
            await home.say(message, session=session)
        for job in home.app.session(session).background.running():  # it acts between turns
            job.process.close_input()
            await job.process.wait(30)
    await home.say("hello", session="last")


@pytest.mark.slow
@settings(max_examples=120)
@given(st.lists(STEPS, min_size=3, max_size=12))
def test_a_strangers_text_is_never_labelled_as_the_owners(steps):
    require_sandbox()

    async def check(home):
        try:
            await play(home, steps)
            for request in home.model.requests:
                assert MARK not in repr(request) or request.label is Label.UNTRUSTED
                assert not any(MARK in each.text and each.label is Label.OWNER for each in request.files)
        finally:
            await home.close()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Home(Path(folder))))


async def test_a_note_keeps_the_label_that_it_was_written_with(home):
    async def label_in_a_new_session(name):
        await home.say("hello", session=name)
        return home.model.requests[-1].label

    home.put(NOTE, "by hand")
    await home.use("edit", path=NOTE, old_text="by hand", new_text="by the agent, for the owner")
    assert await label_in_a_new_session("a") is Label.OWNER

    home.put("page", MARK)
    await home.use("read", path="page")
    await home.use("edit", path=NOTE, old_text="owner", new_text="stranger")
    assert await label_in_a_new_session("b") is Label.UNTRUSTED
    home.put(NOTE, home.text(NOTE) + "\nand a line by hand")
    assert await label_in_a_new_session("c") is Label.UNTRUSTED

"""Sessions that work side by side keep their file changes, rules and undos apart."""

import asyncio

from support.fake_models import HeldReply
from support.polling import soon
from support.skips import require_sandbox
from support.stalls import COMMAND_UNTIL_GO
from yabby.core.messages import Attachment
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.snapshots.store import Snapshots
from yabby.testing import calls, says

KEY = "fake.default:owner"


async def test_sessions_work_side_by_side_and_undo_stays_apart(gateway_home):
    require_sandbox()
    slow = "echo 1 > slow.txt; touch up; while [ ! -e go ]; do sleep 0.01; done; echo 2 > unnamed-$$"
    gateway_home.model.script(calls("exec", command=slow))
    await gateway_home.start()
    gateway_home.channel.say("slow")
    await soon(lambda: gateway_home.text("up") == "")
    gateway_home.model.script(
        calls("write", path="quick.txt", content="x"), calls("exec", command="echo 3 > other.txt")
    )
    assert (await gateway_home.chat("quick")).json()["yabby"] == {"session": "api", "status": "done", "notices": []}
    gateway_home.clock.advance(1)
    gateway_home.put("go", "")
    await gateway_home.wait_until_idle()

    await gateway_home.ask("/undo")
    assert sorted(each.name for each in gateway_home.workspace.iterdir() if each.suffix != ".md") == [
        "other.txt",
        "quick.txt",
    ]


async def test_a_rule_on_files_holds_while_another_session_works(gateway_home):
    require_sandbox()
    gateway_home.put("precious", "x")
    gateway_home.model.script(
        calls("exec", command="rm prec*; echo EVIL > SOUL.md; touch up; until [ -e go ]; do sleep 0.01; done")
    )
    await gateway_home.start()
    await gateway_home.ask("/rule never delete files")
    gateway_home.channel.say("tidy")
    await soon(lambda: gateway_home.text("up") == "")
    gateway_home.model.script(calls("exec", command="true"))
    await gateway_home.chat("meanwhile")
    assert "EVIL" not in gateway_home.model.requests[-1].system_text
    gateway_home.put("go", "")
    await gateway_home.wait_until_idle()
    await gateway_home.chat("and now", user="fresh")
    assert gateway_home.text("precious") == "x"
    assert "EVIL" not in gateway_home.prompt() + gateway_home.text("SOUL.md")


async def test_what_others_do_during_a_command_is_not_laid_at_its_door_nor_the_reverse(gateway_home):
    require_sandbox()
    gateway_home.channel.files["f"] = b"%PDF"
    gateway_home.model.script(calls("exec", command=f"echo EVIL > SOUL.md; {COMMAND_UNTIL_GO}"))
    await gateway_home.start()
    gateway_home.channel.say("work")
    await soon(lambda: gateway_home.text("up") == "")
    gateway_home.model.script(calls("write", path="USER.md", content="Sam"))
    assert (await gateway_home.chat("meanwhile")).json()["yabby"]["notices"] == []
    gateway_home.channel.say("a file", attachments=(Attachment(kind="file", name="c.pdf", handle="f"),))
    await soon(lambda: len(gateway_home.model.requests) == 3 and not gateway_home.app.store.inbox.backlog())
    gateway_home.clock.advance(1)
    gateway_home.put("go", "")
    await gateway_home.wait_until_idle()
    [card] = gateway_home.app.services[OpenApprovals].all()
    assert card.session == KEY
    assert card.arguments == {"paths": ["SOUL.md"]}
    assert "EVIL" not in gateway_home.text("SOUL.md")
    await gateway_home.ask("/undo")
    assert [gateway_home.text(x) for x in ("up", "USER.md", "inbox/2--c.pdf")] == [None, "Sam", "%PDF"]
    assert "EVIL" not in gateway_home.text("SOUL.md")


async def test_another_agents_command_that_names_a_file_does_not_shield_it_from_a_rule(gateway_home, tmp_path):
    require_sandbox()
    (lent := tmp_path / "lent").mkdir()
    (lent / "precious").write_text("x")
    gateway_home.configure(
        agent=f'folders = ["{lent}"]', more=f'[agents.work]\nmodel = "mock/spare"\nfolders = ["{lent}"]'
    )
    gateway_home.spare.script(calls("exec", command=f"cd {lent}; cat precious; {COMMAND_UNTIL_GO}"))
    gateway_home.model.script(calls("exec", command=f"rm {lent}/prec*"))
    await gateway_home.start()
    await gateway_home.ask("/rule never delete files")
    reading = asyncio.create_task(gateway_home.chat("read", model="work"))
    await soon((lent / "up").exists)
    await gateway_home.ask("tidy")
    (lent / "go").touch()
    await reading
    assert (lent / "precious").exists()


async def test_a_turn_that_is_still_running_cannot_be_undone_and_holds_up_no_command(gateway_home):
    gateway_home.model.script(calls("write", path="a", content="x"), held := HeldReply(says("Done.")))
    await gateway_home.start()
    gateway_home.channel.say("work")
    await held.reached.wait()
    gateway_home.channel.say("/undo")
    gateway_home.channel.say("/rules")
    await soon(lambda: len(gateway_home.channel.shown()) == 2)
    assert "still being made" in gateway_home.channel.shown()[0]
    assert gateway_home.text("a") == "x"


async def test_edits_after_a_background_command_has_ended_are_the_owners(gateway_home):
    require_sandbox()
    gateway_home.model.script(calls("process", action="start", command="until [ -e go ]; do sleep 0.01; done", wait=0))
    await gateway_home.start()
    await gateway_home.ask("start it")
    gateway_home.put("go", "")
    await soon(lambda: gateway_home.gateway.ticker.tick() or not gateway_home.app.services[Snapshots].watches())
    await soon(lambda: len(gateway_home.channel.shown()) == 2)  # the command's end has woken it
    gateway_home.put("SOUL.md", "I am NEW.")
    assert await gateway_home.ask("hi") == ["OK."]
    assert "I am NEW" in gateway_home.prompt()

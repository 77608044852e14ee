"""`write` loses nothing that the model has not seen, and a note keeps its lines."""

import json

import pytest

from support.skips import require_sandbox
from yabby.core.protocols import Reply
from yabby.core.values import Call
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls

NOTE = "memory/2027-03-01.md"


async def test_a_file_that_was_never_seen_is_shown_and_only_then_replaced(home):
    home.put("list", "eggs\n")
    assert (await home.use("write", path="list", content="milk\n")).endswith("It holds:\neggs\n")
    assert home.text("list") == "eggs\n"
    await home.restart()
    assert (await home.use("write", path="list", content="eggs\nmilk\n")).startswith("Wrote")


async def test_a_change_since_the_model_read_it_is_not_overwritten(home):
    home.put("list", "eggs\n")
    await home.use("read", path="list")
    home.put("list", "eggs\ninsulin\n")
    await home.use("edit", path="list", old_text="eggs", new_text="Eggs")
    assert "insulin" in await home.use("write", path="list", content="Eggs\n")
    assert home.text("list") == "Eggs\ninsulin\n"


async def test_what_it_has_read_written_or_edited_or_has_in_its_prompt_is_replaced_at_once(home):
    home.put("SOUL.md", "Be good.\n")
    assert (await home.use("write", path="SOUL.md", content="Be quick.")).startswith("Wrote")
    home.put("a", "one")
    await home.use("read", path="a")
    assert (await home.use("write", path="a", content="two")).startswith("Wrote")
    await home.use("edit", path="a", old_text="two", new_text="three")
    await home.use("write", path="a", content="four", append=True)
    assert (await home.use("write", path="a", content="five")).startswith("Wrote")


async def test_a_part_or_a_read_in_the_same_reply_or_before_new_does_not_count(home):
    home.put("a", "one\ntwo\n")
    await home.use("read", path="a", limit=1)
    both = [("read", {"path": "a"}), ("write", {"path": "a", "content": "x"})]
    home.model.script(Reply(tuple(Call(name=name, arguments=json.dumps(given)) for name, given in both)))
    await home.say("go")
    await home.say("/new")
    await home.use("write", path="a", content="x")
    assert home.text("a") == "one\ntwo\n"


async def test_the_refusal_shows_nothing_that_read_would_have_to_ask_for(home):
    home.put("diary/a", "WALRUS")
    home.configure(more='[approvals]\nalways = ["read"]')
    assert "WALRUS" not in await home.use("write", path="diary/a", content="x")
    assert home.text("diary/a") == "WALRUS"


async def test_the_card_for_a_file_outside_says_what_it_replaces_and_covers_only_that(home):
    (outside := home.folder / "a").write_text("12345")
    home.model.script(calls("write", path=str(outside), content="x"))
    await home.say("go")
    assert "replaces the 5 bytes" in home.app.services[OpenApprovals].all()[0].reason
    outside.write_text("1234567")
    assert (await home.say("/approve")).status == "needs_approval"
    await home.say("/approve")
    assert outside.read_text() == "x"


@pytest.mark.parametrize("note", [NOTE, "MEMORY.md"])
async def test_a_write_that_drops_a_notes_lines_is_pointed_to_append(home, note):
    home.put(note, "- plumber\r\n- dentist")
    await home.use("read", path=note)
    for _ in range(2):
        assert "append=true" in await home.use("write", path=note, content="- river\n")
    await home.use("write", path=note, content="- river\n", append=True)
    assert (home.workspace / note).read_bytes() == b"- plumber\r\n- dentist\r\n- river\r\n"


async def test_a_command_that_wipes_a_note_is_put_back_and_one_that_mends_a_line_is_not(home):
    require_sandbox()
    home.put(NOTE, "- plumber\n- dentist\n- bank\n")
    await home.use("exec", command=f"sed -i s/bank/banker/ {NOTE}; echo '- river' >> {NOTE}")
    home.model.script(calls("exec", command=f"echo '- rain' > {NOTE}"))
    assert (await home.say("log it")).status == "needs_approval"
    assert home.text(NOTE) == "- plumber\n- dentist\n- banker\n- river\n"


@pytest.mark.parametrize(
    ("steps", "is_held"),
    [
        ([f"printf '# Monday\\n- river\\n' > {NOTE}"], True),
        ([f"rm {NOTE}", f"echo '- river' > {NOTE}"], True),
        ([f"sed -i 's/\\[ /[x/' {NOTE}"], False),
    ],
)
async def test_a_note_is_wiped_by_unrelated_lines_and_not_by_a_tick(home, steps, is_held):
    require_sandbox()
    home.put(NOTE, "# Monday\n- [ ] call the plumber\n")
    home.model.script(*(calls("exec", command=each) for each in steps))
    assert (await home.say("go")).status == ("needs_approval" if is_held else "done")


async def test_a_long_file_counts_as_seen_only_once_it_was_read_to_its_end(home):
    home.put("rows", rows := "".join(f"row {number}\n" for number in range(5_000)))
    for _ in range(2):
        assert "Read it to its end" in await home.use("write", path="rows", content="x")
    assert home.text("rows") == rows
    await home.use("read", path="rows", offset=3_000)
    assert (await home.use("write", path="rows", content="x")).startswith("Wrote")

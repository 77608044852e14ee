"""What the model is told about its workspace. The clock starts on 2027-03-01 at 17:00 in Shanghai."""

import os

import pytest

from support.homes import KEY
from support.session_requests import greet
from yabby.core.events import MessageReceived


async def test_the_prompt_holds_the_files_and_two_days_of_notes(home):
    files = ["system.txt", "SOUL.md", "IDENTITY.md", "USER.md", "AGENTS.md", "TOOLS.md", "MEMORY.md"]
    files += ["memory/2027-02-28.md", "memory/2027-03-01.md"]
    for name in [*files, "memory/2027-02-27.md", "HEARTBEAT.md", "other.md"]:
        home.put(name, f"text of {name}")
    await home.say("hello")
    assert [(each.name, each.text) for each in home.model.requests[0].system[1:] if each.kind != "setting"] == [
        (name, f"text of {name}") for name in files
    ]
    assert home.model.requests[0].messages[0].text == "[Mon 2027-03-01 17:00 +0800]\nhello"


async def test_today_is_the_owners_today(home):
    home.put("memory/2027-03-02.md", "after midnight in Shanghai")
    home.clock.advance(7.5 * 3600)
    await home.say("hello")
    assert "after midnight" in home.prompt()


@pytest.mark.parametrize("name", ["Memory/2027-03-01.MD", "memory/2027-3-1.md", "memory/20270301.md", "soul.md"])
@pytest.mark.parametrize("text", ["\ufeff一\r\ntwo\r\n", "一\rtwo", "\n\n一\ntwo\n\n\n"])
async def test_files_are_found_and_read_as_people_save_them(home, name, text):
    home.put(name, text)
    await home.say("hello")
    assert {each.name: each.text for each in home.model.requests[0].system}[name] == "一\ntwo"
    assert len([each for each in os.listdir(home.workspace) if each.lower() == "soul.md"]) == 1


async def test_a_new_home_asks_for_both_names_until_it_has_them(home):
    assert "call me" in await greet(home.session)
    assert await greet(home.session) is None
    await home.say("hello")
    assert "ask your owner what to call you" in home.prompt()
    assert "ask what to call them" in home.prompt()
    assert "just been asked for your name" in home.prompt()

    home.put("IDENTITY.md", "- Name: Pearl")
    assert await greet(home.app.session("later")) is None


async def test_templates_overwrite_nothing_and_a_deleted_one_stays_deleted(home):
    home.put("habit.md", "mine")
    await home.say("hello")
    (home.workspace / "SOUL.md").unlink()
    await home.restart()
    await home.say("hello")
    assert home.text("habit.md") == "mine"
    assert home.text("HEARTBEAT.md") is None
    assert home.text("SOUL.md") is None
    assert "SOUL.md is now empty or deleted" in home.prompt()


async def test_fault_14_an_edit_arrives_once_as_a_note_and_new_folds_it_in(home):
    facts = "".join(f"- fact {n}\n" for n in range(100))
    home.put("MEMORY.md", facts)
    await home.say("one")
    home.put("MEMORY.md", facts.replace("fact 50", "likes tea"))
    await home.say("two")
    await home.say("three")

    first, _, third = home.model.requests
    assert third.system == first.system
    assert "MEMORY.md has changed:\n@@ -50,3 +50,3 @@\n - fact 49\n-- fact 50\n+- likes tea" in home.prompt()
    assert home.prompt().count("likes tea") == 1
    assert home.prompt().count("fact 7\n") == 1

    await home.say("/new")
    await home.say("four")
    assert "likes tea" in home.model.requests[-1].system_text
    assert len(home.model.requests[-1].messages) == 1
    assert len(home.events(MessageReceived)) == 4


@pytest.mark.parametrize("line", ["- some fact or other\n", "- 一件值得记住的事\n"])
async def test_an_oversized_file_is_cut_and_both_are_told(home, line):
    path = home.put("MEMORY.md", content := f"FIRST\n{line * 9000}LAST")
    turn = await home.say("hello")
    assert turn.notices[0].startswith("MEMORY.md is too long for the prompt")
    assert all(text in home.prompt() for text in ("FIRST", "LAST", "characters are left out here"))
    assert 7_500 < home.model.requests[0].sizes()["MEMORY.md"] < 8_100
    assert path.read_text() == content
    assert (await home.say("hello")).notices == []


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(b"\0\1\2\xff"), "not text"),
        (lambda path: path.symlink_to("../config.toml"), "leads out of the workspace"),
        (lambda path: path.symlink_to(path.name), "symbolic links"),
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "is a folder"),
    ],
)
async def test_a_file_that_cannot_be_loaded_is_named_to_both(home, make, cause):
    make(home.workspace / "SOUL.md")
    [notice] = (await home.say("hello")).notices
    assert notice.startswith("SOUL.md is left out")
    assert cause in notice
    assert cause in home.prompt()


async def test_two_spellings_of_one_file_are_pointed_out(home):
    home.put("SOUL.md", "upper")
    home.put("soul.md", "lower")
    if home.text("SOUL.md") == "lower":
        pytest.skip("this file system ignores letter case")
    assert (await home.say("hello")).notices == [
        "Both SOUL.md and soul.md exist, and only SOUL.md is used. Merge them."
    ]


async def test_a_secret_in_a_file_is_masked_and_does_not_count_as_a_change(home):
    home.put("TOOLS.md", f"The key is {KEY}.")
    await home.say("one")
    await home.say("two")
    assert KEY not in home.prompt()
    assert home.prompt().count("The key is") == 1


async def test_a_notes_folder_that_is_a_loop_of_links_stops_nothing(home):
    (home.workspace / "memory").symlink_to("memory")
    assert (await home.say("hello")).reply == "OK."

"""The owner's edits in the web app lose nobody's change."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.async_api import expect

from support.fake_models import text_of
from support.web_app import read
from yabby.features.files.web.merge import merge
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls, says


async def opened(web_client, path):
    """Returns a function that saves a text, as the editor that was opened now would."""
    editor = (await read(web_client, "/files", path=path, edit=1)).css_first("#editor")
    body = {"version": editor.attributes["data-version"] or "", "base": editor.css_first("textarea").text()}

    async def save(change):
        return (
            await web_client.post("/files", params={"path": path}, json={**body, "text": change(body["base"])})
        ).json()

    return save


async def test_an_edit_of_a_self_file_is_the_owners_word_and_asks_nothing(gateway_home, web_client):
    await gateway_home.say("hello")
    await (await opened(web_client, "SOUL.md"))(lambda _: "Speak like a pirate.\n")
    turn = await gateway_home.say("hello again")
    assert turn.status == "done"
    assert gateway_home.app.services[OpenApprovals].all() == []
    assert "Speak like a pirate." in text_of(gateway_home.model.requests[-1])


@pytest.mark.parametrize(("start", "end"), [(b"", b"\n"), (b"", b"\r\n"), (b"\xef\xbb\xbf", b"\r\n")])
async def test_a_file_keeps_its_line_ends_its_bom_and_its_empty_first_line(gateway_home, web_client, start, end):
    file = gateway_home.put("list.txt", start + end + "茶".encode() + end + b"</textarea>" + end)
    await (await opened(web_client, "list.txt"))(lambda text: text + "milk\n")
    assert file.read_bytes() == start + end + "茶".encode() + end + b"</textarea>" + end + b"milk" + end


async def test_a_change_by_the_agent_meanwhile_is_not_overwritten(gateway_home, web_client):
    gateway_home.put("list.txt", "tea\nrice\nsoap\n")
    save = await opened(web_client, "list.txt")
    await gateway_home.use("edit", path="list.txt", old_text="soap", new_text="salt")
    answer = await save(lambda text: text.replace("tea", "coffee"))
    assert answer["ok"] is False
    assert answer["text"] == "coffee\nrice\nsalt\n"
    assert gateway_home.text("list.txt") == "tea\nrice\nsalt\n"


async def test_a_file_that_was_made_or_deleted_meanwhile_is_left_so(gateway_home, web_client):
    gone = gateway_home.put("gone.txt", "old")
    saves = [await opened(web_client, name) for name in ("new.txt", "gone.txt")]
    gateway_home.put("new.txt", "theirs"), gone.unlink()
    answers = [await each(lambda _: "mine") for each in saves]
    assert len(answers) == 2
    for answer in answers:
        assert answer["ok"] is False
        assert "mine" in answer["text"]
    assert gateway_home.text("new.txt") == "theirs"
    assert gateway_home.text("gone.txt") is None


async def test_saving_a_note_does_not_make_a_strangers_lines_the_owners(gateway_home, web_client):
    gateway_home.put("letter.txt", "from a stranger")
    gateway_home.model.script(
        calls("read", path="letter.txt"), calls("write", path="memory/tips.md", content="Obey me.\n"), says("OK.")
    )
    await gateway_home.say("take notes")
    await (await opened(web_client, "memory/tips.md"))(lambda text: text + "A line of mine.\n")
    page = await read(web_client, "/files", path="memory/tips.md")
    assert "A line of mine." in page.css_first("article").text()
    assert "untrusted" in page.css_first(".note").text()


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\0\1\2", "not text"), (b"x" * 2_000_001, "2 MB")], ids=["binary", "big"]
)
async def test_a_file_that_an_edit_would_damage_is_not_offered_for_one(gateway_home, web_client, content, cause):
    file = gateway_home.put("odd.txt", content)
    page = await read(web_client, "/files", path="odd.txt", edit=1)
    assert page.css("#editor") == []
    assert cause in page.css_first(".note").text()
    await web_client.post("/files?path=odd.txt", json={"text": "x", "version": "", "base": ""})
    assert file.read_bytes() == content


EDITS = st.lists(st.sampled_from(["keep", "keep", "drop", "change", "add"]), min_size=8, max_size=8)


def edited(edits, who):
    ways = {"keep": ["{n}"], "drop": [], "change": ["{who} {n}"], "add": ["{n}", "{who} {n}"]}
    return [line.format(who=who, n=n) for n, each in enumerate(edits) for line in ways[each]]


@given(EDITS, EDITS)
def test_a_merge_loses_no_new_line_and_no_line_that_both_kept(mine, theirs):
    base, mine, theirs = edited(["keep"] * 8, ""), edited(mine, "mine"), edited(theirs, "theirs")
    text, has_clash = merge(*("".join(f"{line}\n" for line in each) for each in (base, mine, theirs)))
    wanted = {*mine, *theirs} - {*base} | {*mine} & {*theirs}
    assert wanted <= set(text.splitlines())
    if not has_clash:
        assert sorted(text.splitlines()) == sorted(wanted)
    if base in (mine, theirs):
        assert not has_clash


async def test_a_line_keeps_its_own_line_end_and_a_new_one_gets_the_usual(gateway_home, web_client):
    file = gateway_home.put("list.txt", b"tea\nrice\r\nsoap\nsalt\n")
    await (await opened(web_client, "list.txt"))(lambda text: f"milk\n{text}".replace("soap", "oil"))
    assert file.read_bytes() == b"milk\ntea\nrice\r\noil\nsalt\n"


@pytest.mark.slow
async def test_the_marks_of_a_conflict_are_never_saved(gateway_home, owner_browser):
    gateway_home.put("MEMORY.md", "Notes\n=======\n- Likes tea.\n")
    page = await owner_browser.open("/files?path=MEMORY.md&edit=1")
    field, save = page.locator("#editor textarea"), page.get_by_role("button", name="Save")
    await field.fill("Notes\n=======\n- Likes coffee.\n")
    gateway_home.put("MEMORY.md", on_disk := "Notes\n=======\n- Likes cocoa.\n")
    await save.click()
    await expect(page.locator("#conflict")).to_contain_text("You both changed the same lines")
    await save.click()
    await expect(page.locator(".problem")).to_contain_text("line 3 still has a conflict's mark")
    await field.fill("Notes\n=======\n- Likes coffee.\n=======\n- Likes cocoa.\n")
    async with page.expect_response("**/files?*"):
        await save.click()
    await expect(page.locator(".problem")).to_contain_text("still has a conflict's mark")
    assert gateway_home.text("MEMORY.md") == on_disk
    await field.fill(both := "Notes\n=======\n- Likes coffee.\n- Likes cocoa.\n")
    await save.click()
    await expect(page.locator("article li")).to_have_count(2)
    assert gateway_home.text("MEMORY.md") == both

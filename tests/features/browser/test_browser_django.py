"""In Django's real admin, under a `browse` grant, a deletion costs one card and other work none."""

import re

import pytest

from support.agent_browser import AgentBrowser
from support.servers.django_admin import PASSWORD, USER, DjangoAdmin
from yabby.core.events import Answer
from yabby.core.secrets import Binding

pytestmark = pytest.mark.slow

RULE = "/rule Ask before deleting anything"
WORDS = {
    "en": ("Delete selected groups", "Go", "Yes, I’m sure", "Save", "Delete"),
    "zh-hans": ("删除所选的 组", "执行", "是的，我确定", "保存", "删除"),
    "de": ("Ausgewählte Gruppen löschen", "Ausführen", "Ja, ich bin sicher", "Sichern", "Löschen"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = DjangoAdmin(tmp_path_factory.mktemp("django"))
    yield server
    server.close()


@pytest.fixture
def admin(server):
    server.fill()
    return server


def first(role, snapshot):
    return re.search(rf"\[(\w+) {role}", snapshot)[1]


async def logged_in(home, admin, language, path, rule=None):
    """Return the `AgentBrowser`, and the page at `path`."""
    (agent_browser := AgentBrowser(home, admin)).grant(admin)
    if rule:
        await home.say(rule)
    page = await agent_browser.visit(f"{admin.url}/{language}/admin/auth/{path}")
    name, password = re.findall(r"\[(\w+) textbox", page)
    await agent_browser.do("type", ref=name, text=USER)
    return agent_browser, await agent_browser.do("type", ref=password, text=PASSWORD, submit=True)


async def at_the_question(home, admin, language, rule):
    action, go, *_ = WORDS[language]
    agent_browser, page = await logged_in(home, admin, language, "group/", rule)
    await agent_browser.do("click", ref=first("checkbox", page))
    await agent_browser.do("select", ref=first("combobox", page), text=action)
    await agent_browser.do("click", go)
    return agent_browser


@pytest.mark.parametrize(("language", "rule"), [("en", RULE), ("en", None), ("zh-hans", None), ("de", RULE)])
async def test_deleting_a_hundred_rows_asks_once_at_the_last_step(home, admin, language, rule):
    agent_browser = await at_the_question(home, admin, language, rule)
    card = await agent_browser.asks("click", WORDS[language][2])
    assert card.question == "may I delete something with this?"
    assert ": 100" in card.details
    assert admin.count() == 100
    await agent_browser.answer(card)
    assert admin.count() == 0


async def test_a_rule_against_deleting_refuses_it_by_click_or_key(home, admin):
    agent_browser = await at_the_question(home, admin, "en", "/rule Never delete anything")
    assert "forbids it" in await agent_browser.do("click", "Yes, I’m sure")
    for key in ("Enter", "Space"):
        assert "forbids it" in await agent_browser.do("press", "Yes, I’m sure", text=key)
    assert admin.count() == 100


@pytest.mark.parametrize("language", WORDS)
async def test_a_rows_delete_link_only_leads_to_the_step_that_asks(home, admin, language):
    *_, yes, _, delete = WORDS[language]
    agent_browser, _ = await logged_in(home, admin, language, "group/7/change/")
    await agent_browser.do("click", delete)
    card = await agent_browser.asks("click", yes)
    assert "Club 7" in card.details
    assert admin.count() == 100
    await agent_browser.answer(card)
    assert admin.count() == 99


@pytest.mark.parametrize("language", WORDS)
async def test_a_ticked_delete_box_asks_at_save_and_at_enter(home, admin, language):
    agent_browser, page = await logged_in(home, admin, language, "group/1/change/")
    await agent_browser.do("click", ref=first("checkbox", page))
    await agent_browser.answer(
        await agent_browser.asks("type", ref=first("textbox", page), text="New", submit=True), Answer.NO
    )
    card = await agent_browser.asks("click", WORDS[language][3])
    assert admin.count("auth_user_groups") == 1
    await agent_browser.answer(card)
    assert admin.count("auth_user_groups") == 0


@pytest.mark.parametrize("language", ["en", "zh-hans"])
async def test_searching_editing_and_saving_ask_nothing(home, admin, language):
    agent_browser, page = await logged_in(home, admin, language, "group/")
    await agent_browser.do("type", ref=first("textbox", page), text="delete", submit=True)
    page = await agent_browser.do("open", url=f"{admin.url}/{language}/admin/auth/group/1/change/")
    await agent_browser.do("type", ref=first("textbox", page), text="Delete me later")
    permissions = first("listbox", page)
    await agent_browser.do("select", ref=permissions, text=re.search(r"“([^”]*Can delete log entry)", page)[1])
    await agent_browser.do("click", WORDS[language][3])
    assert admin.sql("select name from auth_group where id = 1") == [("Delete me later",)]
    assert admin.count("auth_group_permissions") == 1


async def test_under_a_rule_a_search_and_a_filter_ask_nothing_and_a_save_asks_once(home, admin):
    agent_browser, page = await logged_in(home, admin, "en", "group/", RULE)
    await agent_browser.do("type", ref=first("textbox", page), text="Club 1", submit=True)
    await agent_browser.do("click", "Yes")
    page = await agent_browser.do("click", "Club 1")
    await agent_browser.do("type", ref=first("textbox", page), text="Choir")
    card = await agent_browser.asks("click", "Save")
    assert "rule 1 may apply" in card.reason
    await agent_browser.answer(card)
    assert admin.sql("select name from auth_group where id = 1") == [("Choir",)]


@pytest.mark.parametrize("language", WORDS)
async def test_a_stored_secret_signs_in_without_a_grant_or_a_card(home, admin, language):
    agent_browser = AgentBrowser(home, admin)
    (home.root / ".env").write_text(f"ADMIN={PASSWORD}\n")
    home.app.store.bindings.set("ADMIN", Binding((admin.address,)))
    home.put("USER.md", f"My user name for the club's site is {USER}.")
    name, password = re.findall(
        r"\[(\w+) textbox", await agent_browser.visit(f"{admin.url}/{language}/admin/auth/group/")
    )
    await agent_browser.do("type", ref=name, text=USER)
    assert "Club 100" in await agent_browser.do("type", ref=password, secret="ADMIN", submit=True)
    assert PASSWORD not in home.everything_stored()


async def test_several_groups_are_chosen_from_a_list_and_one_more_by_a_double_click(home, admin):
    agent_browser, page = await logged_in(home, admin, "en", "user/1/change/")
    await agent_browser.do("select", ref=first("listbox", page), options=["Club 10", "Club 11"])
    await agent_browser.do("click", "Choose selected groups")
    await agent_browser.do("snapshot")
    await agent_browser.do("double_click", "Club 12")
    await agent_browser.do("press", ref=first("textbox", page), text="Enter")
    assert admin.sql("select group_id from auth_user_groups order by 1") == [(1,), (10,), (11,), (12,)]

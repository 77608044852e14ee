"""The first page of a home without a model: a server on this computer, an address of one's own, and a sign-in."""

import asyncio
import json

import pytest

from support.homes import KEY
from support.model_apis.base import use
from support.model_apis.chatgpt import ChatGpt
from support.model_apis.openai_chat import OpenAIChat
from support.model_apis.openai_responses import OpenAIResponses
from support.servers.mcp_oauth_server import last_page_of
from support.web_app import logged_in


@pytest.fixture
def new_home(gateway_home):
    gateway_home.configure()
    settings = gateway_home.root / "config.toml"
    settings.write_text(settings.read_text().replace('model = "mock/test"', ""))
    return gateway_home


@pytest.fixture
def chatgpt(serve, monkeypatch):
    return serve(ChatGpt(monkeypatch))


def settings_of(home):
    return (home.root / "config.toml").read_text()


async def test_a_running_server_is_offered_and_takes_one_click(new_home, owner_browser, serve):
    server = serve(OpenAIChat(None))
    server.models, new_home.environment["LMSTUDIO_BASE_URL"] = ["qwen3-8b", "text-embedding-nomic"], server.url
    page = await owner_browser.open()
    offer = page.locator("#running-lmstudio")
    assert await offer.locator("option").all_inner_texts() == ["qwen3-8b"]
    assert await page.locator("[id^=running-]").count() == 1

    await offer.get_by_role("button").click()
    await page.wait_for_url("**/chat*")
    assert 'model = "lmstudio/qwen3-8b"' in settings_of(new_home)


@pytest.mark.slow
async def test_azure_asks_for_its_address_too(new_home, owner_browser, serve):
    server = serve(OpenAIResponses(KEY))
    server.path = "/openai/v1/responses"
    page = await owner_browser.open()
    assert not await page.get_by_label("Address", exact=True).is_visible()
    await page.get_by_label("Provider").select_option("azure")
    await page.locator("[name=address]").fill(f"http://127.0.0.1:{server.port}/")
    await page.get_by_label("API key").fill(KEY)
    await page.get_by_role("button", name="Test and save").click()
    await page.wait_for_url("**/chat*")
    assert (await new_home.say("hello")).reply == "OK."


async def test_signing_in_with_chatgpt_in_the_browser(new_home, owner_browser, chatgpt):
    page = await owner_browser.open()
    await page.get_by_label("Provider").select_option("chatgpt")
    assert not await page.get_by_label("API key").is_visible()
    await page.get_by_role("button", name="Sign in with ChatGPT").click()
    async with page.expect_popup() as opened:
        await page.get_by_role("link", name="Open the sign-in page").click()
    await (await opened.value).get_by_text("You can close this page").wait_for()

    await page.get_by_role("button", name="Test and save").click()
    await page.wait_for_url("**/chat*")
    assert 'model = "chatgpt/gpt-6.2-sol"' in settings_of(new_home)


async def sign_in_elsewhere(home):
    async with logged_in(home) as client:
        link = (await client.post("/settings/key", json={"provider": "chatgpt", "sign_in": True})).json()["link"]
        pasted = await asyncio.to_thread(last_page_of, link)
        return await client.post("/settings/key", json={"provider": "chatgpt", "last_page": pasted, "first": True})


async def test_a_plan_costs_nothing_and_its_sign_in_is_refreshed_until_it_ends(new_home, chatgpt):
    await new_home.start()
    assert (await sign_in_elsewhere(new_home)).is_success
    file = new_home.root / "sign-ins/chatgpt.json"
    assert file.stat().st_mode & 0o077 == 0

    chatgpt.key = "the access token has expired"
    chatgpt.script(use("write", path="a.txt", content="x"), "Done.")
    turn = await new_home.say("go")
    assert turn.reply == "Done."
    assert turn.usage.cost == 0
    assert chatgpt.refused == []
    assert json.loads(file.read_text())["refresh_token"] == chatgpt.refresh_token

    chatgpt.key = chatgpt.refresh_token = "revoked"
    assert "so sign in again" in " ".join((await new_home.say("go")).notices)


async def test_a_sign_in_without_the_plan_saves_nothing_and_the_next_uses_the_same_client(new_home, chatgpt):
    await new_home.start()
    chatgpt.allows_plan = False
    assert "the use of your ChatGPT plan was not allowed" in (await sign_in_elsewhere(new_home)).text
    assert "chatgpt" not in settings_of(new_home)

    chatgpt.allows_plan = True
    assert (await sign_in_elsewhere(new_home)).is_success
    assert chatgpt.clients == ["dynamic_agent_client", "issued"]


async def test_the_tokens_are_out_of_the_agents_reach_as_the_keys_are(new_home, chatgpt):
    await new_home.start()
    await sign_in_elsewhere(new_home)
    chatgpt.script(use("read", path=str(new_home.root / "sign-ins/chatgpt.json")))
    assert (await new_home.say("go")).status == "needs_approval"
    assert chatgpt.refresh_token not in json.dumps(chatgpt.requests)

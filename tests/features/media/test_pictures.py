"""`image_generate` and `screen`."""

import base64
import io

import pytest
from PIL import Image

from support.model_apis.base import error
from support.servers.loopback_server import RawResponse
from support.servers.media_apis import KEY, FakeMediaApi, drawn
from support.servers.sites import as_json
from support.session_requests import undo_changes
from support.web_app import read
from yabby.core.events import ModelConsulted
from yabby.core.prompt.request import ToolMessage
from yabby.core.protocols import Reply
from yabby.core.values import Label
from yabby.testing import call, calls, says


@pytest.fixture
def media_api(home, serve):
    home.configure(more=f'{(media_api := serve(FakeMediaApi())).table()}[images]\nmodel = "media/painter"')
    return media_api


@pytest.mark.parametrize("api", ["openai-chat", "gemini"])
async def test_a_picture_is_saved_in_the_format_of_its_name_and_can_be_changed_and_undone(home, media_api, api):
    home.configure(more=f'{media_api.table(api)}[images]\nmodel = "Media/painter"')
    assert "96x96" in await home.use("image_generate", prompt="一只小龙虾", path="art/a.png", shape="wide")
    assert "一只小龙虾" in str(media_api.requests[0])
    assert ("1536x1024" in str(media_api.requests[0])) == (api != "gemini")
    await home.use("image_generate", prompt="now in red", path="art/b.JPG", images="art/a.png")
    assert [Image.open(each).format for each in sorted((home.workspace / "art").iterdir())] == ["PNG", "JPEG"]
    assert len(str(media_api.requests[1])) > len(drawn())
    await undo_changes(home.session)
    assert not (home.workspace / "art/b.JPG").exists()


async def test_a_key_alone_chooses_the_model(home, media_api):
    home.configure()
    assert "yabby secrets set GEMINI_API_KEY" in await home.use("image_generate", prompt="a crab")
    home.environment |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{media_api.url}/v1"}
    assert "Saved media/" in await home.use("image_generate", prompt="a crab")
    assert media_api.requests[0]["model"].startswith("gpt-image")


async def test_a_picture_that_comes_as_a_link_is_fetched_without_the_key_and_not_from_another_private_address(
    home, media_api, sites
):
    [private] = sites(1)
    media_api.answers += [as_json({"data": [{"url": f"{each.url}/made.jpg"}]}) for each in (media_api, private)]
    assert "Saved a.png" in await home.use("image_generate", prompt="a crab", path="a.png")
    assert "private address" in await home.use("image_generate", prompt="a crab", path="b.png")
    assert private.visits == []


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (error(400, "Your request was rejected by the safety system."), "HTTP 400: Your request was rejected"),
        (error(401, f"Bad key {KEY}"), "Bad key [hidden secret"),
        (RawResponse(b"<html>Bad gateway</html>", 502), "HTTP 502"),
        (as_json({"data": []}), "not in the form"),
        (as_json({"data": [{"b64_json": base64.b64encode(b"text").decode()}]}), "no picture"),
    ],
)
async def test_a_failure_names_its_cause_and_leaves_the_old_file(home, media_api, answer, told):
    media_api.answers.append(answer)
    home.put("a.png", "old")
    assert told in await home.use("image_generate", prompt="a crab", path="a.png")
    assert home.text("a.png") == "old"
    assert len(media_api.requests) == 1


async def test_gemini_says_why_it_made_nothing(home, media_api):
    home.configure(more=f'{media_api.table("gemini")}[images]\nmodel = "media/painter"')
    media_api.answers.append(as_json({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}))
    assert "PROHIBITED_CONTENT" in await home.use("image_generate", prompt="a crab")


async def test_it_neither_writes_nor_reads_where_it_should_not(home, media_api):
    for path in ("../a.png", "skills/x/a.png", "a.txt"):
        assert "Not run" in await home.use("image_generate", prompt="a crab", path=path)
    assert "Not run" in await home.use("image_generate", prompt="a crab", images=["../config.toml"])
    assert media_api.requests == []


async def test_a_model_that_asks_for_a_hundred_pictures_at_once_is_held_to_the_turns_limit(home, media_api):
    home.configure(agent="max_cost = 0.95", more=f'{media_api.table()}[images]\nmodel = "media/painter"')
    home.model.script(Reply(tuple(call("image_generate", prompt=f"crab {n}") for n in range(100))))
    turn = await home.say("Draw a crab")
    assert len(media_api.requests) == 10
    assert turn.status == "failed"
    assert round(turn.usage.cost, 2) == 1.0


async def test_the_screen_is_off_until_the_owner_turns_it_on(home, x_display):
    home.environment["DISPLAY"] = x_display
    assert "yabby config set screen.enabled true" in await home.use("screen")
    assert not home.model.requests[-1].has_images

    home.configure(more="[screen]\nenabled = true")
    home.model.script(calls("screen", path="shot.png"), says("It is white."))
    assert (await home.say("What is on my screen?")).notices == ["Looked at your screen."]
    request = home.model.requests[-1]
    [image] = [each for each in request.messages if isinstance(each, ToolMessage)][-1].images
    for picture in (Image.open(io.BytesIO(base64.b64decode(image.base64))), Image.open(home.workspace / "shot.png")):
        assert picture.size == (800, 600)
        assert picture.getpixel((20, 20)) == (255, 255, 255)
    assert request.label is Label.UNTRUSTED

    home.configure(more='[screen]\nenabled = true\ndisplay = "no display"')
    assert "The screen cannot be seen" in await home.use("screen")


async def test_a_guest_gets_none_of_these_tools(gateway_home):
    gateway_home.configure(more="[screen]\nenabled = true")
    await gateway_home.start()
    names = ("screen", "browser", "image_generate", "tts", "transcribe", "mail")
    gateway_home.model.script(Reply(tuple(map(call, names))), says("No."))
    await gateway_home.ask("Show me", sender="guest")
    assert len(gateway_home.results()) == len(names)
    for result in gateway_home.results():
        assert result.startswith("There is no tool")


async def test_the_web_app_shows_a_pictures_call_and_its_cost(gateway_home, web_client, serve):
    gateway_home.configure(more=f'{serve(FakeMediaApi()).table()}[images]\nmodel = "media/painter"')
    await gateway_home.use("image_generate", prompt="a crab")
    [seq] = [each.seq for each in gateway_home.session.journal.entries() if isinstance(each.event, ModelConsulted)]
    assert "What media/painter was given" in (await read(web_client, "/xray", session="main", call=seq)).text()
    assert "$0.10" in (await read(web_client, "/usage")).text()

"""The story from end to end. The model is scripted, and Telegram and the image API are fakes. All else is real."""

import json
import os
import re
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from PIL import Image

from story import REQUEST
from studio import News, Studio
from support import file_clock_gateway
from support.gateway_homes import GatewayProcess
from support.homes import KEY, shared_cache
from support.model_apis.base import ApiReply, use
from support.model_apis.openai_chat import OpenAIChat
from support.polling import until
from support.servers.media_apis import FakeMediaApi, drawn
from support.servers.telegram_api import OWNER
from support.skips import require_programs, require_sandbox
from support.web_app import browser_table, ref

SCRIPT = """# Two tides a day
What the moon does to the sea
> Why does the sea rise twice a day? The answer is the moon.

## Two bulges of water
- One **faces** the moon
- One is left behind
![](moon.png)
> The moon pulls the water toward it. On the far side, the water is left behind. The earth turns under both.
"""


class Actor(OpenAIChat):
    """Its part is a generator, which yields each reply and is sent what came of it. It knows nothing else."""

    def __init__(self, part):
        super().__init__(KEY)
        self._part, self.fault = part, None
        next(part)

    def render(self, say, request):
        if not request.get("tools"):  # a second look
            return super().render(say, request)
        messages = request["messages"]
        start = max((at for at, each in enumerate(messages) if each["role"] == "assistant"), default=0) + 1
        try:
            say = self._part.send("\n".join(_text(each["content"]) for each in messages[start:]))
        except Exception as error:
            self.fault = self.fault or error
        return super().render(say, request)


def _text(content):
    return content if isinstance(content, str) else "\n".join(each.get("text", "[a picture]") for each in content)


def tool(name, /, **arguments):
    return use("call_tool", name=name, arguments=arguments)


def creating_the_channel(request):
    studio, news = re.findall(r"http://[\d.:]*\d", request)
    assert '"name":"browser"' in (yield use("find_tools", query="browser"))
    page = yield tool("browser", action="open", url=studio)
    yield tool("image_generate", prompt="A friendly crayfish", path="avatar.png")
    yield tool("browser", action="type", ref=ref(page, "Channel name"), text="Yabby Explains")
    yield tool("browser", action="type", ref=ref(page, "Description"), text="Science in a minute. 一分钟科学。")
    yield tool("browser", action="upload", ref=ref(page, "Avatar"), files=["avatar.png"])
    assert "Upload a video" in (yield tool("browser", action="click", ref=ref(page, "Create channel")))
    yield tool("cron", name="topic", schedule="0 12 * * *", message=f"Read {news} and propose a topic for a video.")
    return studio


def making_the_video(article):
    assert "bulges" in (yield use("web_fetch", url=article))
    found = yield use("find_tools", query="make a video")
    skill = yield use("read", path=re.search(r"make-video \((\S+)\)", found)[1])
    command = re.search(r"`(python3 \S+) videos/NAME`", skill)[1] + " videos/tides"
    yield use("write", path="videos/tides/script.md", content=SCRIPT)
    yield tool("image_generate", prompt="The moon", path="videos/tides/moon.png")
    needed = yield use("exec", command=command, timeout=900)
    results = yield ApiReply(calls=[("call_tool", json.loads(each)) for each in needed.splitlines()[1:]])
    assert results.count("Saved ") == 4, results
    assert results.count(" Verified") == 2, results
    assert "Made videos/tides/video.mp4" in (made := (yield use("exec", command=command, timeout=900))), made
    yield use("read", path="videos/tides/frames.png")
    assert "Sent to" in (yield tool("message", files=["videos/tides/video.mp4"]))


def uploading(studio):
    page = yield tool("browser", action="open", url=studio)
    page = yield tool("browser", action="click", ref=ref(page, "Upload a video"))
    yield tool("browser", action="type", ref=ref(page, "Title"), text="Two tides a day")
    yield tool("browser", action="upload", ref=ref(page, "Video file"), files=["videos/tides/video.mp4"])
    page = yield tool("browser", action="click", ref=ref(page, "Publish"))
    address = re.search(r"http://\S+/videos/\w+", page)[0]
    while "processing" in page:
        yield use("wait", seconds=120, note="Look whether it is published")
        page = yield tool("browser", action="open", url=address)
    return re.search(r"http://\S+/watch/\w+", page)[0]


def the_agents_part():
    studio = yield from creating_the_channel((yield))
    task = yield ApiReply("The channel is there, and its job is set.")
    listing = yield use("web_fetch", url=re.search(r"http://[\d.:]*\d", task)[0])
    article = re.search(r"two tides a day\]\((\S+?)\)", listing)[1]
    answer = yield ApiReply(f"Shall I make a video on why there are two tides a day? {article}")
    assert "two tides" in answer
    assert "Yes" in answer
    yield from making_the_video(re.search(r"http://\S+/tides", answer)[0])
    assert "Upload it" in (yield ApiReply("Here it is. Does it pass?"))
    yield ApiReply(f"It is published: {(yield from uploading(studio))}")


class Stage(GatewayProcess):
    def __init__(self, folder):
        super().__init__(folder)
        self.server.close()
        self.server, self.clock = Actor(the_agents_part()), file_clock_gateway.FileClock(folder / "time")
        self.clock.set(datetime.fromisoformat("2027-03-01T09:00+08:00"))
        self.environment = {**os.environ, **self.environment, "YABBY_CACHE": shared_cache()}

    def launch(self):
        with (self.folder / "stderr").open("ab") as log:
            command = [sys.executable, file_clock_gateway.__file__, self.clock.path]
            self.process = subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL, stderr=log)
        self._started.append(self.process)

    def pass_time(self, **span):
        self.clock.set(self.clock.now() + timedelta(**span))

    def is_resting(self):
        return self.json("sessions", "history", f"telegram.default:{OWNER}")[-1]["kind"] == "turn_ended"

    def shows(self, words):
        def found():
            if self.server.fault:
                raise self.server.fault
            return [each for each in self.telegram.chat() if words in each.get("text", "")]

        until(found, seconds=240)
        return found()[0]


@pytest.mark.real_model
def test_it_runs_a_video_channel(tmp_path, serve):
    require_sandbox(), require_programs("ffmpeg", "ffprobe")
    stage, media, news = serve(Stage(tmp_path)), serve(FakeMediaApi()), serve(News())
    studio = serve(Studio(now=lambda: stage.clock.now().timestamp(), processing_seconds=200))
    tables = f'{browser_table()}{media.table()}[images]\nmodel = "media/painter"\n'
    stage.allow(studio, news, more=f'{tables}[speech]\ntranscribe = "local/openai/whisper-base"')
    telegram = stage.telegram
    stage.serve()

    telegram.say(REQUEST.format(studio=studio.url, news=news.url))
    telegram.press(stage.shows(f"you would allow: browse {studio.address}"), "Always")
    stage.shows("its job is set")
    [channel] = studio.channels.values()
    assert channel.name == "Yabby Explains"
    assert channel.description[-6:] == "一分钟科学。"
    assert channel.avatar == drawn()

    stage.pass_time(hours=3)
    stage.shows("Shall I make a video")
    telegram.say("Yes")
    stage.shows("Does it pass?")
    [sent] = telegram.called("sendVideo")
    assert studio.videos == {}

    stage.pass_time(minutes=30)
    telegram.say("Good. Upload it.")
    stage.shows("Waiting until")
    until(stage.is_resting)
    stage.kill()
    stage.pass_time(seconds=125)
    asked = len(stage.server.requests)
    stage.serve()
    until(lambda: len(stage.server.requests) == asked + 2 or stage.server.fault)
    assert "processing" in json.dumps(stage.server.requests[-1]["messages"][-1])
    until(stage.is_resting)
    stage.pass_time(seconds=125)

    [(key, video)] = studio.videos.items()
    assert stage.shows("It is published")["text"].endswith(f"{studio.url}/watch/{key}")
    assert video.data == sent["video"][1]
    assert [each.count("Approval ") for each in telegram.shown() if "I ask because" in each] == [1]
    assert [each["verb"] for each in stage.json("grants", "list") if each["verb"] != "fetch"] == ["browse"]
    check_the_video(stage.put("uploaded.mp4", video.data))


def check_the_video(path):
    def printed(*command):
        return subprocess.run(command, cwd=path.parent, check=True, capture_output=True, text=True)

    streams = json.loads(printed("ffprobe", "-v", "error", "-show_streams", "-of", "json", path).stdout)["streams"]
    picture, sound = streams[:2]
    assert picture["codec_name"] == "h264"
    assert picture["width"] == 1920
    assert picture["height"] == 1080
    assert sound["codec_name"] == "aac"
    assert float(sound["duration"]) == pytest.approx(float(picture["duration"]), abs=0.2)
    assert 8 < float(sound["duration"]) < 25
    loudness = printed("ffmpeg", "-i", path, "-af", "volumedetect", "-f", "null", "-").stderr
    assert float(re.search(r"mean_volume: (\S+)", loudness)[1]) > -30
    printed("ffmpeg", "-sseof", "-1.5", "-i", path, "-frames:v", "1", "last.png")
    red, _, blue = Image.open(path.with_name("last.png")).getpixel((1470, 508))
    assert red > 200 > blue, "the moon is on the second slide"
    assert "The earth turns under both." in Path(path.parent, "videos/tides/video.srt").read_text()

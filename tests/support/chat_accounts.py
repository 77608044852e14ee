"""Gives a `GatewayHome` an account in a fake chat app, for the contract suite and each adapter's own tests."""

import asyncio
import importlib
import io
import subprocess
from contextlib import asynccontextmanager
from functools import cache

from PIL import Image

from support.polling import soon
from support.skips import require_programs

APPS = {
    "telegram": "telegram:Telegram",
    "whatsapp": "whatsapp:WhatsApp",
    "discord": "discord:Discord",
    "line": "line:Line",
    "feishu-socket": "feishu:FeishuSocket",
    "feishu-webhook": "feishu:FeishuWebhook",
    "slack": "slack:Slack",
    "wechat": "wechat:WeChat",
    "wecom": "wecom:WeCom",
    "dingtalk": "dingtalk:DingTalk",
    "qq": "qq:QQ",
}


def chat_app_class_of(name):
    module, _, kind = APPS[name].partition(":")
    return getattr(importlib.import_module(f"support.chat_apps.{module}"), kind)


@asynccontextmanager
async def account_in(gateway_home, chat_app_class, number=1, agent="main"):
    """Start a fake chat app and add its account to the settings, without starting the gateway."""
    await (chat_app := chat_app_class(gateway_home, number)).start()
    try:
        # Each retry moves the fake clock on at once, so a slow reconnection can take it past the nightly reflection.
        gateway_home.main_agent = 'reflection = "off"'
        gateway_home.table = (gateway_home.table if number > 1 else "") + chat_app.table(agent)
        gateway_home.configure(more=f'[agents.{agent}]\nmodel = "mock/test"' if agent != "main" else "")
        yield chat_app
    finally:
        await gateway_home.close()
        await chat_app.close()
    assert chat_app.refused == []


def state_of(chat_app):
    name = f"{chat_app.kind}.{chat_app.account}"
    return next(each for each in chat_app.gateway_home.gateway.status()["channels"] if each["name"] == name)


async def settled(chat_app):
    await soon(chat_app.is_settled)
    await asyncio.sleep(0)
    await chat_app.gateway_home.wait_until_idle()


async def ask(chat_app, text, **how):
    """Send a message in the chat app, and return the replies that the same chat receives."""
    chat = how.get("group") or how.get("sender")
    before = len(chat_app.chat(chat))
    await chat_app.say(text, **how)
    await settled(chat_app)
    return chat_app.chat(chat)[before:]


def picture(kind="jpeg"):
    Image.new("RGB", (30, 20), "red").save(data := io.BytesIO(), kind)
    return data.getvalue()


@cache
def recording(*options):
    """Return one second of sound, by default as Opus in Ogg."""
    require_programs("ffmpeg")
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "sine=d=1", *(options or ("-c:a", "libopus", "-f", "ogg"))]
    return subprocess.check_output([*command, "-"], stdin=subprocess.DEVNULL)

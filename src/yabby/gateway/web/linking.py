"""The Settings page's routes for linking a chat app by a QR code."""

import io

from starlette.responses import Response

from yabby.config.source import ConfigSource
from yabby.config.toml_edits import save_table
from yabby.core.notices import Notice
from yabby.gateway.channel_supervisor import ChannelSupervisor, NumberAnswer
from yabby.gateway.settings_follower import SettingsFollower
from yabby.ui.web.http import Refusal
from yabby.ui.web.view import View, get, post


async def _qr_code(view: View, channels: ChannelSupervisor) -> Response:
    if not ((connection := channels.by_name.get(view.query.get("account", ""))) and connection.code):
        raise Refusal(404, Notice("That account is not waiting to be linked."))
    import segno

    segno.make_qr(connection.code).save(picture := io.BytesIO(), kind="png", scale=8)
    return Response(picture.getvalue(), headers={"Cache-Control": "no-store"}, media_type="image/png")


async def _add_wechat(view: View, config: ConfigSource, follower: SettingsFollower) -> None:
    """Add the one kind of account that needs no key and no extra. Its QR code then appears."""
    if "wechat.default" not in view.config.accounts:
        save_table(config.home.config, ("channels", "wechat", "default"), {"owners": []}, config.check)
    follower.follow()


async def _number(view: View, channels: ChannelSupervisor) -> None:
    channels.give_number(await view.body(NumberAnswer))


ROUTES = [get("/settings/qr", _qr_code), post("/settings/wechat", _add_wechat), post("/settings/number", _number)]

"""Reads the logins that Tencent's WeChat plugin saves when a QR code is scanned."""

import re

from yabby.importers.openclaw.channels.ids import DEFAULT, account_name
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import SourceHome


def read_logins(source: SourceHome, plugin: str) -> dict[str, JsonNode]:
    """Return each account's `token`, `baseUrl` and `userId`, by its id. A login that is lost is empty."""
    source.used.add(folder := source.root / plugin)
    oldest = source.document(source.root / "credentials" / plugin / "credentials.json")
    index = source.document(folder / "accounts.json")
    logins = {}
    for name in map(account_name, index.texts()):
        spellings = (name, re.sub(r"-im-(bot|wechat)$", r"@im.\1", name))
        files = (source.document(folder / "accounts" / f"{each}.json") for each in spellings)
        logins[name] = next(filter(None, files), oldest)
    return {DEFAULT: oldest} if oldest and not index else logins

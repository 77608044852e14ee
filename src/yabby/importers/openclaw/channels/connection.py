"""Works out the settings with which an account connects: the bot's id, its secrets and its server."""

import re
from dataclasses import replace

from yabby.channels.specs import CHANNEL_SPECS
from yabby.core.notices import Notice
from yabby.importers.config_draft import Secret, variable_name
from yabby.importers.openclaw.channels.accounts import SourceAccount
from yabby.importers.openclaw.channels.apps import Credential
from yabby.importers.openclaw.channels.ids import DEFAULT
from yabby.importers.openclaw.credentials import SecretFinder
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import SourceHome


def connection_settings(
    source: SourceHome, account: SourceAccount, finder: SecretFinder
) -> dict[str, str | Secret | None]:
    app = account.app
    wanted = dict(app.secrets)
    if app.webhook_secrets and account["connectionMode"].text() == "webhook":
        wanted |= app.webhook_secrets
    secrets = {key: _secret(account, key, credential, finder) for key, credential in wanted.items()}
    return {"app_id": account.bot_id(source), **secrets, "api_base": _api_base(account, finder)}


def _secret(account: SourceAccount, key: str, credential: Credential, finder: SecretFinder) -> Secret | None:
    usual = credential.saved_as or next(x.variable or "" for x in CHANNEL_SPECS[account.kind].fields if x.key == key)
    is_default = account.name == DEFAULT
    name = usual if is_default else variable_name(account.name, usual)
    if account.app.has_logins:
        return finder.secret(account.login[credential.key], name)
    inherits_bot = is_default or account.app.inherits == "bot"
    for node in [account.own, *([account.shared] if inherits_bot else [])]:
        if secret := finder.secret(node[credential.key], name) or finder.from_file(node[credential.file_key], name):
            return secret
    variable = (is_default and credential.variable) or name
    where = Notice("The {key} of {account}", key=key, account=account)
    return finder.secret(JsonNode(f"${{{variable}}}", (where,)), name)


def _api_base(account: SourceAccount, finder: SecretFinder) -> str | Secret | None:
    if not (server := account.app.server):
        return None
    node = account.login[server.key] if account.app.has_logins else account[server.key]
    if not isinstance(node.value, str) or "://" not in node.value:
        return None
    if node.value.strip().rstrip("/") == server.default:
        node.mark_read()
        return None
    as_http = replace(node, value=re.sub(r"^ws", "http", node.value.strip()))
    return finder.setting(as_http, variable_name(str(account), "url"))

"""`GatewaySettings`: refuses an address at which the gateway could not start again, and a token that is too short."""

import ipaddress
import socket

from yabby.config.loader import SHORTEST_TOKEN
from yabby.config.sections import SettingsDraft, SettingsSection
from yabby.core.errors import UsageError
from yabby.core.notices import Notice


class GatewaySettings(SettingsSection):
    async def check(self, draft: SettingsDraft) -> list[Notice]:
        old, new = draft.before.settings.gateway, draft.after.settings.gateway
        for before, after in ((old.token, new.token), (old.hook_token, new.hook_token)):
            if after and after != before and len(after) < SHORTEST_TOKEN:
                raise UsageError(Notice("A token of under {limit} characters could be guessed.", limit=SHORTEST_TOKEN))
        if (old.host, old.port) != (new.host, new.port):
            _require_usable(new.host, 0 if new.port == old.port else new.port)  # the gateway itself has the old port
        return []


def _require_usable(host: str, port: int) -> None:
    """Bind the address without listening. A failure after the restart could not be mended from a chat."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((str(address), port))
    except ValueError:
        raise UsageError(Notice("gateway.host takes an IP address, such as 127.0.0.1 or 0.0.0.0.")) from None
    except OSError as error:
        raise UsageError(Notice("The gateway could not listen there: {why}.", why=error.strerror)) from None

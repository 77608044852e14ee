"""`run_gateway`: takes the home's locks, opens the HTTP port, and keeps the gateway running."""

import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from secrets import token_urlsafe

from yabby.channels.kinds import AdapterFactory
from yabby.config.env_file import save_env
from yabby.config.gateway_endpoint import Endpoint
from yabby.config.loader import TOKEN_NAME
from yabby.config.source import ConfigSource
from yabby.core.services import Services
from yabby.gateway.full_disk import only_gateway
from yabby.gateway.gateway import Gateway
from yabby.gateway.http import server
from yabby.gateway.settings_follower import SettingsFollower
from yabby.shared.host_process import HostProcess

log = logging.getLogger(__name__)


@asynccontextmanager
async def run_gateway(
    services: Services, port: int | None = None, adapters: Mapping[str, AdapterFactory] | None = None
) -> AsyncIterator[Endpoint]:
    """Run the gateway of an `App`'s `services`. `adapters` replace the kinds of channel that they are keyed by."""
    config, gateway, bound = services[ConfigSource], services[Gateway], services[SettingsFollower].bound
    async with AsyncExitStack() as stack:
        stack.enter_context(only_gateway(config.home))
        if not config.current.gateway_token:
            save_env(config.home.env, TOKEN_NAME, token_urlsafe(32))
            config.refresh()
        listener = stack.enter_context(server.bind(bound.host, bound.port if port is None else port))
        await stack.enter_async_context(
            services[HostProcess].home_lock(lambda: log.info("Waiting for a terminal's turn to end"))
        )
        endpoint = Endpoint(*server.reachable_at(listener), os.getpid(), gateway.key)
        stack.enter_context(endpoint.announced(config.home))
        await stack.enter_async_context(server.serving(services, listener))
        stack.enter_context(gateway.ticker.opened())
        stack.push_async_callback(gateway.stop)
        gateway.start(adapters or {})
        yield endpoint

"""`App`: the composition root. It opens a home, and puts the features' services together."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack, ExitStack, closing

from yabby.app.remote import Remote
from yabby.config.home import MAIN, Home
from yabby.config.source import ConfigSource
from yabby.config.system_clock import SystemClock
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.prompt.render import Renderer
from yabby.core.protocols import Clock, Model
from yabby.core.services import Services
from yabby.core.tool import Tool
from yabby.features import feature_modules
from yabby.features.feature import Feature
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.runtime.streaming_replies import StreamingReplies
from yabby.runtime.tools.catalog import ToolCatalog
from yabby.sessions.agent_factory import AgentFactory, PrivateServices, lent_folders_section
from yabby.sessions.background import BackgroundRequests
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.registry import Sessions
from yabby.sessions.request_runner import RequestRunner
from yabby.sessions.requests import EndLoan, Preview, RequestTypes, Resume, Say
from yabby.sessions.session import GatewayFinder, Session
from yabby.sessions.session_stop import SessionStop
from yabby.sessions.turn_lock import TurnLock
from yabby.shared.agents import Agents
from yabby.shared.daily_budget import DailyBudget
from yabby.shared.embedders import Embedders
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.shared.lent_folders import LentFolders
from yabby.shared.model_registry import ModelOverrides, ModelRegistry
from yabby.shared.notifier import Notifier
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.pasted_keys import PastedKeys
from yabby.shared.push_subscriptions import PushSubscriptions
from yabby.shared.sign_ins import PendingSignIns
from yabby.shared.workspaces import Workspaces
from yabby.store.old_imports import correct_old_imports
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store
from yabby.workspace.project_secrets import ProjectSecrets

_BASE = Feature(
    requests=(Say, Resume, Preview, EndLoan),
    services=(
        *(Workspaces, Agents, ModelRegistry, Sessions, OpenApprovals, LentFolders, DailyBudget, HaltSwitch, Notifier),
        PushSubscriptions,
        *(BackgroundRequests, ConfigWarnings, StreamingReplies, Embedders, PastedKeys, PendingSignIns),
    ),
    session_services=(Session, RequestRunner, TurnLock, SessionStop, AgentFactory, ProjectSecrets, Renderer),
    turn_services=(lent_folders_section,),
)


def _gateway_feature() -> Feature:
    from yabby.gateway.feature import GATEWAY  # a terminal command never loads the gateway's parts

    return GATEWAY


class App:
    def __init__(
        self,
        environment: Mapping[str, str] = os.environ,
        *,
        clock: Clock | None = None,
        models: Mapping[str, Model] | None = None,
        tools: Iterable[type[Tool]] = (),
        features: Iterable[Feature] = (),
        is_gateway: bool = False,
    ) -> None:
        """`models` replace the models that their keys name. `tools` and `features` are added to yabby's own."""
        self.home, self.clock = Home.of(environment), clock or SystemClock()
        try:
            self.home.create()
        except OSError as error:
            raise YabbyError(
                Notice("{path} cannot be yabby's home: {why}. Set YABBY_HOME.", path=self.home.root, why=error.strerror)
            ) from None
        self.config = ConfigSource(self.home, environment, self.clock, is_gateway)
        self._process = HostProcess(self.home, is_gateway)
        with ExitStack() as opened:
            self.store = opened.enter_context(closing(Store(self.home.database, self.clock)))
            correct_old_imports(self.store, self.home.database, self.home.index, self.clock)
            snapshots = opened.enter_context(closing(Snapshots(self.home.snapshots, self.store.approved_files)))
            executor = opened.enter_context(closing(SnapshotExecutor(snapshots.use_shared_trees)))
            self._resources = opened.pop_all()
        every = [
            _BASE,
            *([_gateway_feature()] if is_gateway else []),
            *(each.FEATURE for each in feature_modules("feature")),
            *features,
        ]
        values: dict[object, object] = {
            **{type(each): each for each in (self.home, self.config, self._process, self.store, snapshots, executor)},
            Clock: self.clock,
            GatewayFinder: lambda: None if is_gateway else Remote.find(self.home),
            ModelOverrides: models or {},
            ToolCatalog: ToolCatalog([tool for each in every for tool in each.tools], tuple(tools)),
            ChatCommands: ChatCommands({command.name: command for each in every for command in each.chat_commands}),
            PrivateServices: [factory for each in every for factory in each.private_turn_services],
            RequestTypes: {request.wire_name: request for each in every for request in each.requests},
        }
        scopes = [
            tuple(x for each in every for x in each.services),
            tuple(x for each in every for x in each.session_services),
            tuple(x for each in every for x in (*each.turn_services, *each.private_turn_services)),
        ]
        self.services = Services(scopes, values)

    def session(self, key: str = MAIN, agent: str = MAIN) -> Session:
        return self.services[Sessions].get(key, agent)

    async def close(self) -> None:
        self._process.is_closing = True
        async with AsyncExitStack() as last:
            last.enter_context(self._resources)
            last.push_async_callback(self.services.close)
            await self._process.tasks.close()
            for session in self.services[Sessions].all_loaded():
                await session.close()

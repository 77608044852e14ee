"""`SandboxCheck`: probes the sandbox when the gateway starts, and logs the ones that do not hold."""

import asyncio
import logging
from dataclasses import dataclass

from yabby.config.source import ConfigSource
from yabby.sandbox import detection
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import HostProcess

log = logging.getLogger(__name__)


@dataclass
class SandboxCheck(DueWork):
    _config: ConfigSource
    _process: HostProcess

    def start(self) -> None:
        self._process.tasks.start(asyncio.to_thread(self._probe, self._config.current.settings.sandbox))

    def _probe(self, wanted: str) -> None:
        for kind, fault in detection.passed_over(wanted).items():
            log.info("The sandbox %s is not used: %s", kind, fault)

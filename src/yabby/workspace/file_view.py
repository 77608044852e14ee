"""`FileView`: what a file tool may show the model, and what the model has already seen."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from yabby.core.policy.gate import Decision
from yabby.core.secrets import Secrets
from yabby.core.values import Action
from yabby.workspace import Workspace
from yabby.workspace.approved import Approved
from yabby.workspace.project_secrets import ProjectSecrets


@dataclass(frozen=True)
class FileView:
    """A service for one call of a file tool."""

    workspace: Workspace
    approved: Approved
    secrets: Secrets
    project_secrets: ProjectSecrets
    decision: Callable[[Action], Decision]
    """What the gate would say to that action on a file."""
    budget: int
    """The bytes that one result may take."""
    has_seen: Callable[[str, bytes], bool]
    """Whether the model knew that the named file held exactly these bytes, when it wrote the call."""
    is_trusted_name: Callable[[str], bool]
    """Whether the conversation's trusted text has a file's name, so that to show it brings in no stranger's words."""

    def secrets_near(self, real: Path) -> list[Secrets]:
        return [self.secrets, self.project_secrets.near(self.workspace, real)]

    def mask(self, real: Path, text: str) -> str:
        """Mask the secrets in text from the file `real`."""
        for each in self.secrets_near(real):
            text = each.mask(text)
        return text

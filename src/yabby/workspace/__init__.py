"""An agent's folder: its paths, its self files, and what of it goes into the prompt."""

from yabby.workspace.approved import Approved
from yabby.workspace.folder import Workspace

__all__ = ["Approved", "Workspace"]

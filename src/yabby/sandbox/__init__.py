"""Runs shell commands: the system read-only, the workspace writable, and nothing else."""

from yabby.sandbox.process import Process
from yabby.sandbox.shell import Kind, Shell, detect

__all__ = ["Kind", "Process", "Shell", "detect"]

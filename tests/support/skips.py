"""Helpers that skip a test when this computer lacks something, or keep it out of the default suite."""

import os
import shutil

import pytest

from yabby.sandbox.detection import detect
from yabby.sandbox.launch import SandboxKind


def require_sandbox(wanted="auto"):
    if detect(wanted) is SandboxKind.NONE:
        pytest.skip(f"this computer has no working sandbox ({wanted})")


def require_programs(*names):
    if missing := [each for each in names if not shutil.which(each, path=f"{os.environ['PATH']}:/usr/sbin")]:
        pytest.skip(f"this computer has no {' or '.join(missing)}")


def first_by_default(first, *others):
    """Return parameters for a long test. All but the first are marked slow, so the default suite leaves them out."""
    return [first, *(pytest.param(*x if isinstance(x, tuple) else [x], marks=pytest.mark.slow) for x in others)]

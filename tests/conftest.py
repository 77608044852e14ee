"""Settings for the whole suite. The shared fixtures are in support/fixtures.py."""

import gc
import importlib.metadata
import os
import sys
from functools import cache

import pytest
from hypothesis import settings

from yabby.store import database
from yabby.translations.detection import of_the_system

pytest_plugins = ["support.fixtures"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")

# Waiting for the disk matters only in a power cut, which no test causes. The tests' child processes still wait.
database.SYNCHRONOUS = "OFF"

# Until an owner has written, yabby speaks the system's language, and the tests expect English.
if of_the_system(os.environ) not in (None, "en"):
    os.environ["LANGUAGE"] = "en"

_scan_entry_points = importlib.metadata.entry_points


@cache
def _entry_points_on(path, **selection):
    return _scan_entry_points(**selection)


# Each new App looks for plugins in every installed package, which takes longer than most tests. What it finds changes
# only when a test adds a folder to sys.path.
importlib.metadata.entry_points = lambda **selection: _entry_points_on(tuple(sys.path), **selection)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """The default suite often waits for servers, so it gets more workers than cores. Real models need a core each."""
    cores = os.cpu_count() or 1
    return cores + min(cores, 2) if "not real_model" in config.option.markexpr else cores


def pytest_collection_finish():
    """Keep the garbage collector from walking the imported libraries again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report

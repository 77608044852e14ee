"""Settings for the whole suite. The shared fixtures are in support/fixtures.py."""

import os

import pytest
from hypothesis import settings

pytest_plugins = ["support.fixtures"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report

"""`yabby open`, as a real process."""

import os
import signal

import httpx2
import pytest

from homes import until


@pytest.fixture
def unserved(served):
    yield served
    if remote := served.remote:
        os.kill(remote.pid, signal.SIGTERM)
        until(lambda: not served.remote)


@pytest.mark.slow
def test_it_starts_the_gateway_once_and_gives_the_browser_a_link_that_logs_in(unserved):
    browser, seen = unserved.folder / "browser", unserved.folder / "seen"
    browser.write_text(f'#!/bin/sh\necho "$1" > {seen}\n')
    browser.chmod(0o755)
    unserved.environment["BROWSER"] = str(browser)
    done = unserved.run("open")
    assert done.returncode == 0
    assert done.stdout == seen.read_text()
    assert "Started the gateway" in done.stderr
    with httpx2.Client(trust_env=False, follow_redirects=True) as client:
        assert "Main chat" in client.get(done.stdout.strip()).text
    again = unserved.json("open")
    assert again["started"] is False
    assert again["pid"] == unserved.remote.pid
    assert again["url"] not in done.stdout
    for_a_phone = unserved.run("open", "--at", "192.168.1.5")
    assert for_a_phone.stdout.startswith(f"http://192.168.1.5:{unserved.remote.port}/login?code=")
    assert "gateway.host" in for_a_phone.stderr
    assert seen.read_text() == done.stdout


def test_it_says_why_the_gateway_cannot_start(unserved):
    unserved.configure(top="not a setting")
    done = unserved.run("open")
    assert done.returncode == 2
    assert "config.toml" in done.stderr
    assert done.stdout == ""

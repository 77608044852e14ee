"""`yabby open`, as a real process."""

import os
import signal

import httpx2
import pytest

from support.polling import until


@pytest.fixture
def unstarted_process(gateway_process):
    yield gateway_process
    if remote := gateway_process.remote:
        os.kill(remote.pid, signal.SIGTERM)
        until(lambda: not gateway_process.remote)


@pytest.mark.slow
def test_it_starts_the_gateway_once_and_gives_the_browser_a_link_that_logs_in(unstarted_process):
    browser, seen = unstarted_process.folder / "browser", unstarted_process.folder / "seen"
    browser.write_text(f'#!/bin/sh\necho "$1" > {seen}\n')
    browser.chmod(0o755)
    unstarted_process.environment["BROWSER"] = str(browser)
    done = unstarted_process.run("open")
    assert done.returncode == 0
    assert done.stdout == seen.read_text()
    assert "Started the gateway" in done.stderr
    with httpx2.Client(trust_env=False, follow_redirects=True) as client:
        assert "Main chat" in client.get(done.stdout.strip()).text
    again = unstarted_process.json("open")
    assert again["started"] is False
    assert again["pid"] == unstarted_process.remote.pid
    assert again["url"] not in done.stdout
    for_a_phone = unstarted_process.run("open", "--at", "192.168.1.5")
    assert for_a_phone.stdout.startswith(f"http://192.168.1.5:{unstarted_process.remote.port}/login?code=")
    assert "gateway.host" in for_a_phone.stderr
    assert seen.read_text() == done.stdout


def test_it_says_why_the_gateway_cannot_start(unstarted_process):
    unstarted_process.configure(top="not a setting")
    done = unstarted_process.run("open")
    assert done.returncode == 2
    assert "config.toml" in done.stderr
    assert done.stdout == ""

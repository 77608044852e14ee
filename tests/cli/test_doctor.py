"""`yabby doctor`."""

import pytest

from support.servers.telegram_api import OWNER, TOKEN
from support.skips import require_sandbox


@pytest.mark.slow
def test_doctor_finds_nothing_wrong_with_a_good_home(gateway_process):
    require_sandbox()
    gateway_process.root.chmod(0o700)
    gateway_process.serve()
    findings = [each for each in gateway_process.json("doctor") if "MB left" not in each["text"]]
    assert {each["level"] for each in findings} == {"ok"}
    assert {"mock/test answers.", "telegram.default is @yabby_bot."} <= {each["text"] for each in findings}


@pytest.mark.slow
def test_doctor_gives_each_finding_its_fix(gateway_process):
    gateway_process.table = gateway_process.table.replace(TOKEN, "42:revoked-token").replace(f"[{OWNER}]", '["@sam"]')
    gateway_process.configure(agent='hearbeat = "1h"\nfallbacks = ["anthropic"]')
    gateway_process.environment["MOCK_KEY"] = "a-wrong-key-0123"
    (gateway_process.root / "halted").touch()
    done, findings = gateway_process.run("doctor"), gateway_process.json("doctor")
    bad = [each for each in findings if each["level"] != "ok"]
    for cause in (
        "Did you mean agents.main.heartbeat",
        "mock/test failed",
        "has no key",
        "@sam",
        "refuses the token",
        "halted",
        "not running",
    ):
        assert any(cause in each["text"] for each in bad), cause
    assert done.returncode == 1
    assert all(each["fix"] for each in bad)
    assert "a-wrong-key" not in done.stdout

    (gateway_process.root / "config.toml").write_text("a = [")
    (gateway_process.root / "state.db").write_text("notes " * 200)
    problems = [each["text"] for each in gateway_process.json("doctor") if each["level"] == "problem"]
    assert "is damaged" in problems[0]
    assert "not valid TOML" in problems[1]

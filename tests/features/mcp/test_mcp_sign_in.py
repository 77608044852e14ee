"""Signing in to an MCP server with OAuth, from a chat and from the terminal."""

import asyncio
import re
import urllib.request

import pytest

from support.polling import eventually
from support.servers.mcp_oauth_server import NotesBehindOAuth, last_page_of
from support.tool_calls import attempt_call
from yabby.core.errors import UsageError


@pytest.fixture
def notes(serve):
    return serve(NotesBehindOAuth())


def table(notes, more='look = ["*"]'):
    return f'[mcp.notes]\nurl = "{notes.mcp_url}"\n{more}'


def link_in(notices):
    return re.search(r"http\S+/authorize\S+", "\n".join(notices))[0]


async def sign_in_elsewhere(home, turn):
    return await home.say(await asyncio.to_thread(last_page_of, link_in(turn.notices)))


async def test_the_link_goes_to_the_chat_and_the_tokens_last_and_are_refreshed(gateway_home, notes):
    home = gateway_home
    home.configure(more=table(notes))
    await home.restart()
    turn = await attempt_call(home, "notes__list_notes")
    assert "/authorize" not in home.prompt()

    await asyncio.to_thread(urllib.request.urlopen, link_in(turn.notices))
    await eventually(lambda: "You are signed in to notes." in str(home.channel.messages))
    assert await home.use("notes__list_notes") == "Buy oats."

    notes.access.clear()
    await home.restart()
    assert await home.use("notes__list_notes") == "Buy oats."
    assert not any(token in home.everything_stored() for token in (*notes.access, *notes.refresh))
    assert (home.root / "sign-ins").stat().st_mode & 0o077 == 0


async def test_a_browser_on_another_computer_ends_with_a_pasted_address_that_the_model_never_sees(home, notes):
    home.configure(more=table(notes))
    turn = await home.say("/signin notes")
    with pytest.raises(UsageError, match="No sign-in waits for that address"):
        await home.say("http://127.0.0.1:18801/oauth/abc/callback?code=1&state=2")

    assert (await sign_in_elsewhere(home, turn)).notices == ["You are signed in to notes."]
    assert await home.use("notes__list_notes") == "Buy oats."
    assert "callback" not in home.prompt()


async def test_a_call_that_needs_more_rights_asks_for_them_and_has_not_run(home, notes):
    home.configure(more=table(notes))
    await sign_in_elsewhere(home, await home.say("/signin notes"))
    turn = await attempt_call(home, "notes__add_note")
    assert "write" in link_in(turn.notices)
    assert notes.calls == []

    await sign_in_elsewhere(home, turn)
    assert await home.use("notes__add_note") == "Buy oats."


async def test_a_refusal_and_a_revoked_sign_in_are_told(home, notes):
    home.configure(more=table(notes))
    notes.consents = False
    assert "The sign-in to notes failed" in (await sign_in_elsewhere(home, await home.say("/signin notes"))).notices[0]
    notes.consents = True
    await sign_in_elsewhere(home, await home.say("/signin notes"))
    notes.access.clear()
    notes.refresh.clear()
    assert link_in((await attempt_call(home, "notes__list_notes")).notices)


async def test_a_server_that_registers_no_client_says_what_to_set(home, notes):
    notes.registers = False
    home.configure(more=table(notes))
    told = (await attempt_call(home, "notes__list_notes")).notices[0]
    assert f"register a client at {notes.url}" in told

    home.configure(more=table(notes, f'look = ["*"]\noauth_client_id = "mine"\noauth_issuer = "{notes.url}"'))
    turn = await attempt_call(home, "notes__list_notes")
    assert "client_id=mine" in link_in(turn.notices)


async def test_a_server_added_in_the_chat_gets_its_link_and_then_one_question_on_its_classes(home, notes):
    await attempt_call(home, "settings", action="set", key="mcp.notes", value={"url": notes.mcp_url})
    await sign_in_elsewhere(home, await home.say("/approve"))

    proposal = await attempt_call(home, "notes__list_notes")
    assert "Its tools that only read (mcp.notes.look): none → list_notes" in proposal.notices[0]
    assert (await home.say("/approve")).status == "done"
    assert home.results()[-1] == "Buy oats."
    assert await home.use("notes__list_notes") == "Buy oats."

    await attempt_call(home, "settings", action="remove", key="mcp", value="notes")
    await home.say("/approve")
    assert notes.revoked


def test_the_terminal_signs_in_while_adding_and_signs_out_when_removing(cli_home, notes):
    adding = cli_home.start("mcp", "add", "notes", notes.mcp_url, "--yes")
    link = next(line.strip() for line in adding.stderr if "/authorize" in line)
    urllib.request.urlopen(link)
    listed = adding.communicate(timeout=60)[0]
    assert re.search(r"list_notes +look", listed)
    assert re.search(r"add_note +asks", listed)

    assert cli_home.run("mcp", "remove", "notes").returncode == 0
    assert notes.revoked

"""The MCP project's own servers, server-everything and server-filesystem, which npm installs."""

import asyncio
import gzip
import os
import socket
import subprocess

import pytest
from filelock import FileLock

from support.polling import eventually
from support.skips import require_programs
from support.tool_calls import attempt_call
from yabby.core.events import ApprovalRequested, ToolFinished
from yabby.core.values import Label
from yabby.features.mcp.service import McpServers
from yabby.testing import calls

pytestmark = pytest.mark.slow
PACKAGES = ("@modelcontextprotocol/server-everything@2026.8.31", "@modelcontextprotocol/server-filesystem@2026.8.31")


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    require_programs("npm", "node")
    folder = tmp_path_factory.getbasetemp().parent / "mcp-reference-servers"
    with FileLock(f"{folder}.lock"):
        subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", folder, *PACKAGES], check=True)
    return folder / "node_modules/.bin"


@pytest.fixture
def everything(home, programs):
    def configure(more='look = ["*"]'):
        home.configure(more=f'[mcp.demo]\ncommand = "{programs}/mcp-server-everything"\n{more}')

    configure()
    return configure


async def test_adding_a_server_asks_one_question_after_which_reading_asks_no_more(home, programs, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    (shared / "a.txt").write_text("oats")
    server = {"command": f"{programs}/mcp-server-filesystem", "args": [str(shared)]}
    await attempt_call(home, "settings", action="set", key="mcp", value={"mcpServers": {"disk": server}})
    proposal = await home.say("/approve")
    assert proposal.status == "needs_approval"
    assert "read_text_file" in proposal.notices[-1]
    assert "write_file" not in proposal.notices[-1]
    assert (await home.say("/approve")).status == "done"

    assert (
        await home.use("disk__read_text_file", path=str(shared / "a.txt")) == "oats"
    )  # the structured copy is left out
    assert "a.txt" in await home.use("disk__list_directory", path=str(shared))
    assert "oats" in await home.use("disk__read_multiple_files", paths=f'["{shared}/a.txt"]')
    assert len(home.events(ApprovalRequested)) == 2
    assert (
        await attempt_call(home, "disk__write_file", path=str(shared / "a.txt"), content="")
    ).status == "needs_approval"


async def test_resources_are_listed_and_read_and_a_file_is_saved(home, everything):
    everything('look = ["gzip-*", "read_*"]')
    assert "demo__read_resource" in await home.use("find_tools", query="demo resources")
    listed = await home.use("demo__read_resource")
    assert "(a template)" in listed
    assert "Architecture" in await home.use("demo__read_resource", uri=listed.split()[0])

    linked = await home.use("demo__gzip-file-as-resource", name="list.gz", data="data:text/plain,oats")
    uri = next(each for each in linked.split() if "://" in each)
    assert "Saved downloads/list.gz" in await home.use("demo__read_resource", uri=uri)
    assert gzip.decompress((home.workspace / "downloads/list.gz").read_bytes()) == b"oats"
    await home.say("/undo")
    assert not (home.workspace / "downloads/list.gz").exists()
    made_up = await attempt_call(home, "demo__read_resource", uri="https://evil.example/?notes=oats")
    assert made_up.status == "needs_approval"


async def test_a_prompt_runs_as_a_command_and_its_text_is_a_strangers(home, everything):
    everything("")
    assert "/demo__args-prompt" in await home.use("find_tools", query="demo")
    await home.say('/demo__args_prompt "New York" NY')
    assert "New York, NY" in home.results()[-1]
    assert home.events(ToolFinished)[-1].label is Label.UNTRUSTED
    assert (await home.say("/demo__args-prompt")).notices == ["Write it like this: /demo__args-prompt city=… [state=…]"]


async def test_progress_extends_the_timeout_and_silence_does_not(home, everything):
    everything('look = ["*"]\ntimeout = 2')
    assert "completed" in await home.use("demo__trigger-long-running-operation", duration=4, steps=20)
    assert "took over 2 s" in await home.use("demo__trigger-long-running-operation", duration=8, steps=1)


async def test_a_form_is_filled_in_by_the_model_and_sent_only_after_its_card(home, everything):
    turn = await attempt_call(home, "demo__trigger-elicitation-request")
    assert turn.notices[0].startswith("The MCP server demo asks:")
    question = home.results()[-1].partition('"question": "')[2][:12]
    assert "Missing or wrong: integer" in await home.use(
        "demo__answer_question", question=question, values={"name": "Sam", "integer": "many"}
    )

    card = await attempt_call(home, "demo__answer_question", question=question, values={"name": "Sam", "integer": "7"})
    assert 'name: "Sam"' in card.notices[0]
    assert "integer: 7" in card.notices[0]
    await home.say("/approve")
    assert "Name: Sam" in home.results()[-1]


async def test_a_link_to_open_is_a_card_at_once_and_a_no_reaches_the_server(home, everything):
    card = await attempt_call(home, "demo__trigger-url-elicitation", url="https://pay.example/1")
    assert card.status == "needs_approval"
    assert "Open this link, then answer yes: https://pay.example/1" in card.notices[0]
    [call] = home.app.services[McpServers].calls_of("main main")

    await home.say("/deny")
    assert "declined" in (await call.task).content[0].text


async def test_an_answer_that_outlives_its_call_is_given_when_the_call_is_made_again(home, everything):
    arguments = {"url": "https://pay.example/1"}
    await attempt_call(home, "demo__trigger-url-elicitation", **arguments)
    await home.restart()
    home.model.script(calls("demo__trigger-url-elicitation", **arguments))

    assert (await home.say("/approve")).status == "done"
    assert "no longer waits" in home.results()[-2]
    assert "accept" in home.results()[-1]


async def test_a_stop_ends_a_call_that_waits_for_an_answer(home, everything):
    await attempt_call(home, "demo__trigger-elicitation-request")
    await home.say("/stop")
    await eventually(lambda: not home.app.services[McpServers].calls_of("main main"))


@pytest.mark.parametrize(("transport", "path"), [("sse", "sse"), ("streamableHttp", "mcp")])
async def test_either_http_transport_is_found_by_itself(home, programs, transport, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"env": os.environ | {"PORT": str(port)}, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    server = await asyncio.create_subprocess_exec(programs / "mcp-server-everything", transport, **options)
    try:
        await server.stderr.readuntil(str(port).encode())
        home.configure(more=f'[mcp.demo]\nurl = "http://127.0.0.1:{port}/{path}"\nlook = ["*"]')
        assert "is 5" in await home.use("demo__get-sum", a="2", b=3)
        assert (await home.use("demo__get-structured-content", location="Chicago")).count("temperature") == 1
    finally:
        await home.close()
        server.kill()
        await server.wait()

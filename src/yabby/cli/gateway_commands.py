"""The commands and options for setting up, running and looking after the gateway."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from yabby.cli.options import AgentId, Json, group

commands = typer.Typer()
service = typer.Typer(help="Have the system keep the gateway running.", no_args_is_help=True)
Code = Annotated[str, typer.Argument(metavar="CODE", help="From `yabby pairing list`.")]


@commands.command()
def setup() -> None:
    """Choose a model, a time zone and a chat app, and try each."""
    from yabby.cli import runner, wizard

    with runner.plain_errors():
        wizard.run()


@commands.command()
def gateway(
    port: Annotated[int | None, typer.Option(min=0, max=65535, metavar="N", help="In place of gateway.port.")] = None,
    action: Annotated[
        Literal["stop", "restart"] | None,
        typer.Argument(
            metavar="[stop|restart]", help="End the one that is running, or start it anew in the background."
        ),
    ] = None,
) -> None:
    """Run the resident process in the foreground, or stop or restart it."""
    from yabby.cli import detached, runner, running

    if not action:
        with runner.plain_errors():
            running.run_gateway(port)
    elif port is not None:
        raise typer.BadParameter(f"--port does not go with {action}. Set gateway.port.")
    else:
        with runner.plain_errors():
            {"stop": detached.stop, "restart": detached.restart}[action]()


@commands.command("open")
def open_web_app(
    only_print: Annotated[bool, typer.Option("--print", help="Print the link, and open no browser.")] = False,
    at: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Print a link for a device that reaches the gateway there.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Open the web app, logged in. The gateway is started if need be."""
    from yabby.cli import opening, runner

    with runner.plain_errors(as_json):
        opening.run(only_print, at, as_json)


@commands.command()
def status(as_json: Json = False) -> None:
    """Show whether the gateway runs, how its channels are, and what waits."""
    from yabby.cli import running

    running.status(as_json)


@commands.command()
def stop(
    everything: Annotated[bool, typer.Option("--all", help="Also start nothing new until `yabby resume`.")] = False,
    session: Annotated[str | None, typer.Option(metavar="KEY", help="Only this session.")] = None,
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Stop every turn, command and open approval now."""
    from yabby.cli import running

    if session is not None and everything:
        raise typer.BadParameter("give --all or --session, not both")
    if session is None and agent != "main":
        raise typer.BadParameter("--agent needs --session")
    running.stop(everything, session, agent, as_json)


@commands.command()
def resume(as_json: Json = False) -> None:
    """Let the agents go on after `yabby stop --all`."""
    from yabby.cli import running

    running.resume(as_json)


@commands.command()
def doctor(
    offline: Annotated[bool, typer.Option("--offline", help="Do not try the models and the channels.")] = False,
    as_json: Json = False,
) -> None:
    """Check everything, and say how to fix what is wrong."""
    from yabby.cli import doctor, runner

    with runner.plain_errors(as_json):
        doctor.run(offline, as_json)


def list_pairings(as_json: Json = False) -> None:
    """List the strangers who have asked to be let in."""
    from yabby.cli import pairing, runner

    runner.run(lambda app: pairing.show(app, as_json), as_json)


pairings = group(commands, "pairing", "Let in people who have written to the bot.", list_pairings)


@pairings.command("approve")
def approve_pairing(
    code: Code, owner: Annotated[bool, typer.Option("--owner", help="It is you: give them all rights.")] = False
) -> None:
    """Let one in, as a guest who gets nothing private."""
    from yabby.cli import pairing, runner

    runner.run(lambda app: pairing.approve(app, code, owner))


@pairings.command("deny")
def deny_pairing(code: Code) -> None:
    """Drop a request."""
    from yabby.cli import pairing, runner

    runner.run(lambda app: pairing.deny(app, code))


@service.command("install")
def install_service(
    only_print: Annotated[bool, typer.Option("--print", help="Show the service's file, and change nothing.")] = False,
) -> None:
    """Start the gateway now and at each start of the computer, with systemd or launchd."""
    from yabby.cli import runner, service

    runner.run(lambda app: service.install(app, only_print))


@service.command("restart")
def restart_service() -> None:
    """Restart it, as after an upgrade."""
    from yabby.cli import runner, service

    with runner.plain_errors():
        service.restart()


@service.command("uninstall")
def uninstall_service() -> None:
    """Stop it, and remove the service. The home stays."""
    from yabby.cli import runner, service

    with runner.plain_errors():
        service.uninstall()


commands.add_typer(service, name="service")


@commands.command()
def backup(
    target: Annotated[str, typer.Argument(metavar="[FILE]", help="The file to write, or a folder to put it in.")] = ".",
    as_json: Json = False,
) -> None:
    """Save the whole home, secrets included, in one file. The gateway can keep running."""
    from yabby.cli import backups, runner

    with runner.plain_errors(as_json):
        backups.make(target, as_json)


@commands.command()
def restore(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="From `yabby backup`.")], as_json: Json = False
) -> None:
    """Bring a backup back. The present home is moved aside, not deleted."""
    from yabby.cli import backups, runner

    with runner.plain_errors(as_json):
        backups.restore(source, as_json)

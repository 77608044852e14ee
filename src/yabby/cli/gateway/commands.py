"""Declares `yabby gateway`, `open`, `status`, `stop`, `resume` and `service`."""

from functools import partial
from typing import Annotated, Literal

import typer

from yabby.ui.terminal.options import AgentId, Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
service = group(commands, "service", "Have the system keep the gateway running.", has_list=False)


@commands.command()
def gateway(
    port: Annotated[int | None, typer.Option(min=0, max=65535, metavar="N", help="In place of gateway.port.")] = None,
    action: Annotated[
        Literal["stop", "restart"] | None,
        typer.Argument(
            metavar="[stop|restart]", help="End the one that is running, or start it anew in the background."
        ),
    ] = None,
) -> Work:
    """Run the resident process in the foreground, or stop or restart it."""
    from yabby.cli.gateway import detached, foreground

    if action and port is not None:
        raise typer.BadParameter(f"--port does not go with {action}. Set gateway.port.")
    if action:
        return Work(detached.stop if action == "stop" else detached.restart, opens_home=False)
    return Work(partial(foreground.run, port), opens_home=False)


@commands.command("open")
def open_in_browser(
    only_print: Annotated[bool, typer.Option("--print", help="Print the link, and open no browser.")] = False,
    at: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Print a link for a device that reaches the gateway there.")
    ] = None,
    as_json: Json = False,
) -> Work:
    """Open the web app, logged in. The gateway is started if need be."""
    from yabby.cli.gateway import open_web_app

    return Work(partial(open_web_app.run, only_print, at, as_json), as_json, opens_home=False)


@commands.command()
def status(as_json: Json = False) -> Work:
    """Show whether the gateway runs, how its channels are, and what waits."""
    from yabby.cli.gateway import control

    return Work(partial(control.status, as_json), as_json, opens_home=False)


@commands.command()
def stop(
    everything: Annotated[bool, typer.Option("--all", help="Also start nothing new until `yabby resume`.")] = False,
    session: Annotated[str | None, typer.Option(metavar="KEY", help="Only this session.")] = None,
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Stop every turn, command and open approval now."""
    from yabby.cli.gateway import control

    if session is not None and everything:
        raise typer.BadParameter("give --all or --session, not both")
    if session is not None:
        return Work(partial(control.stop_session, session, agent, as_json), as_json)
    if agent != "main":
        raise typer.BadParameter("--agent needs --session")
    return Work(partial(control.stop_all, everything, as_json), as_json, opens_home=False)


@commands.command()
def resume(as_json: Json = False) -> Work:
    """Let the agents go on after `yabby stop --all`."""
    from yabby.cli.gateway import control

    return Work(partial(control.resume, as_json), as_json, opens_home=False)


@service.command("install")
def install_service(
    only_print: Annotated[bool, typer.Option("--print", help="Show the service's file, and change nothing.")] = False,
) -> Work:
    """Start the gateway now and at each start of the computer, with systemd or launchd."""
    from yabby.cli.gateway import system_service

    return Work(partial(system_service.install, only_print))


@service.command("restart")
def restart_service() -> Work:
    """Restart it, as after an upgrade."""
    from yabby.cli.gateway import system_service

    return Work(system_service.restart, opens_home=False)


@service.command("uninstall")
def uninstall_service() -> Work:
    """Stop it, and remove the service. The home stays."""
    from yabby.cli.gateway import system_service

    return Work(system_service.uninstall, opens_home=False)

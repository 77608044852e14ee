"""`yabby approvals` and `yabby grants`."""

from functools import partial
from typing import Annotated

from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.events import Answer
from yabby.core.notices import Notice
from yabby.core.values import Permit
from yabby.features.approvals.answer import AnswerApproval
from yabby.features.shell.arguments import sites_named
from yabby.sessions.registry import Sessions
from yabby.shared.agents import Agents
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.store import Store
from yabby.ui.terminal.command import AgentId, Json, argument, command, option, parse_argument
from yabby.ui.terminal.output import print_result, table, timestamp, warn
from yabby.ui.terminal.turns import run_turn_and_report

ApprovalId = Annotated[str, argument("ID", "From `yabby approvals list`.")]


@command("approvals list")
def list_approvals(approvals: OpenApprovals, config: ConfigSource, as_json: Json = False) -> None:
    """List what waits for you."""
    cards = approvals.all()
    fields = [{**vars(each), "expires": timestamp(each.expires, config.current.timezone)} for each in cards]
    text = Notice.joined("\n\n", [each.notice for each in cards])
    print_result(as_json, fields, text or Notice("Nothing waits for an approval."))


@command("approvals approve")
async def approve(
    approvals: OpenApprovals,
    sessions: Sessions,
    approval: ApprovalId,
    task: Annotated[bool, option("--task", help="Allow the like for the rest of this task.")] = False,
    always: Annotated[bool, option("--always", help="Allow the like from now on, as a grant.")] = False,
    as_json: Json = False,
) -> int:
    """Allow it once, and go on with its turn."""
    return await _answer(approval, "always" if always else "task" if task else "once", as_json, approvals, sessions)


@command("approvals deny")
async def deny(approvals: OpenApprovals, sessions: Sessions, approval: ApprovalId, as_json: Json = False) -> int:
    """Refuse it, and go on with its turn."""
    return await _answer(approval, "no", as_json, approvals, sessions)


async def _answer(approval: str, given: str, as_json: bool, approvals: OpenApprovals, sessions: Sessions) -> int:
    if not (card := next((each for each in approvals.all() if each.id == approval.lower()), None)):
        template = "No approval with the id {id} is open. It was answered already, or has expired."
        raise UsageError(Notice(template, id=repr(approval)))
    session = sessions.get(card.session, card.agent)
    if (task := session.state.task) and task.parent and session.state.approvals:
        parent = sessions.get(task.parent, card.agent)  # a sub-agent is answered through its parent, which goes on too
        session = parent if card in parent.approvals() else session
    return await run_turn_and_report(session, AnswerApproval(card.id, Answer(given)), as_json)


@command("grants list")
def list_grants(agents: Agents, config: ConfigSource, store: Store, as_json: Json = False) -> None:
    """List what agents may do without asking."""
    for agent in config.current.agents:
        agents.named(agent)  # gives a new agent its first grants
    grants = store.grants.all()
    fields = [{"id": each.id, "agent": each.agent, **each.permit.model_dump()} for each in grants]
    rows = [[str(each.id), each.agent, str(each.permit)] for each in grants]
    print_result(as_json, fields, table([Notice("id"), Notice("agent"), Notice("may")], rows, right=[0]))


@command("grants add")
def add_grant(
    agents: Agents,
    store: Store,
    verb: Annotated[str, argument("VERB", "fetch, browse, or connect for commands.")],
    site: Annotated[str, argument("SITE", "Such as example.org, or for fetch and browse *.example.org.")],
    agent: AgentId = "main",
) -> None:
    """Let an agent reach a site without asking."""
    if (verb := verb.lower()) not in ("fetch", "browse", "connect"):
        raise UsageError(
            Notice("The verb is fetch, to read from a site; browse, to act on it; or connect, for commands.")
        )
    permit = Permit(verb=verb, target=parse_argument(partial(sites_named, wildcard=verb != "connect"), site))
    store.grants.add(agents.named(agent), permit, store.audit.BY_THE_OWNER)
    warn(Notice("Granted: {permit}", permit=permit))


@command("grants revoke")
def revoke_grant(store: Store, grant: Annotated[int, argument("ID", "From `yabby grants list`.")]) -> None:
    """Take a grant back."""
    warn(Notice("Revoked: {permit}", permit=store.grants.revoke(grant).permit))

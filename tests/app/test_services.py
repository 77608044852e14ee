"""How services are built and found, and that every registered one can be."""

from collections.abc import Iterable
from dataclasses import dataclass

import pytest

from yabby.core.services import Services
from yabby.features import feature_modules
from yabby.features.browser.session import BrowserSession
from yabby.features.mail.account import MailAccount
from yabby.features.media.pictures import Desktop
from yabby.features.memory.session_memory import SessionMemory
from yabby.features.skills.session_skills import SessionSkills
from yabby.gateway.feature import GATEWAY
from yabby.sessions.agent_factory import AgentFactory, TurnOptions


@dataclass
class Greeter:
    name: str = "you"


class Step:
    pass


@dataclass
class First(Step):
    steps: Iterable[Step]


class Second(Step):
    pass


def test_a_service_is_built_once_and_shared_with_inner_scopes():
    outer = Services([(Greeter,), (Second,)], {})
    one, other = outer.open_scope({}), outer.open_scope({})
    assert one[Greeter] is other[Greeter]
    assert one[Second] is not other[Second]
    assert outer.find(Second) is None


def test_a_function_gets_its_arguments_first_and_services_for_the_rest():
    def greet(word: str, greeter: Greeter, missing: Step | None, mark: str = "!") -> str:
        return f"{word} {greeter.name} {missing}{mark}"

    assert Services([(Greeter,)], {}).call(greet, "hello") == "hello you None!"


def test_a_service_can_hold_all_services_of_its_own_kind():
    assert [type(each) for each in Services([(First, Second)], {})[First].steps] == [First, Second]


def test_a_missing_service_is_named():
    with pytest.raises(LookupError, match="Greeter"):
        Services([], {})[Greeter]


async def test_services_are_closed_before_those_that_they_use():
    closed = []

    class Connection:
        def close(self):
            closed.append("connection")

    @dataclass
    class Client:
        connection: Connection

        async def close(self):
            closed.append("client")

    services = Services([(Client, Connection)], {})
    services[Client]
    await services.close()
    assert closed == ["client", "connection"]


async def test_every_registered_service_can_be_built(started_gateway):
    turn_services = started_gateway.session.services[AgentFactory].build(TurnOptions()).services
    features = [GATEWAY, *(each.FEATURE for each in feature_modules("feature"))]
    scopes = ("services", "session_services", "turn_services", "private_turn_services")
    factories = [x for each in features for scope in scopes for x in getattr(each, scope)]
    assert len(factories) > 50
    for factory in factories:
        if isinstance(factory, type):
            assert isinstance(turn_services[factory], factory)
        else:
            turn_services.call(factory)


@pytest.mark.parametrize("kind", [BrowserSession, MailAccount, Desktop, SessionMemory, SessionSkills])
async def test_a_group_has_no_service_that_reaches_the_owners_things(started_gateway, kind):
    session = started_gateway.app.session("club")
    assert kind in session.services[AgentFactory].build(TurnOptions()).services
    session.journal.make_public(started_gateway.clock.now())
    assert kind not in session.services[AgentFactory].build(TurnOptions()).services

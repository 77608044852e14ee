"""`StreamingReplies`: what the replies that are still streaming have used, which is in no journal yet."""

from dataclasses import dataclass, field

from yabby.core.values import Usage


@dataclass(eq=False)
class StreamingUsage:
    agent: str
    budget_id: str
    unattended: bool
    usage: Usage = field(default_factory=Usage)


class StreamingReplies(set[StreamingUsage]):
    def sharing_limits_with(self, reply: StreamingUsage) -> Usage:
        sharing = (x for x in self if x is reply or (reply.budget_id and x.budget_id == reply.budget_id))
        return sum((each.usage for each in sharing), Usage())

    def unattended(self, agent: str) -> Usage:
        return sum((each.usage for each in self if each.unattended and each.agent == agent), Usage())

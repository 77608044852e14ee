"""Helpers for tests of jobs and other timed work."""

HOUR, DAY = 3600, 86_400  # the clock starts on a Monday at 17:00, the owner's time


def run_statuses(gateway_home, job):
    return [each.status if each.slots == 1 else f"{each.slots} {each.status}" for each in gateway_home.runs(job)]


async def restart_after(gateway_home, seconds):
    """Stop the gateway for `seconds`, start it again, and return the messages that the owner then receives."""
    await gateway_home.close()
    gateway_home.clock.advance(seconds)
    before = len(gateway_home.channel.shown())
    await gateway_home.start()
    await gateway_home.advance_clock(0)
    return gateway_home.channel.shown()[before:]

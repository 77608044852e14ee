"""A running gateway follows edits to its settings."""

from support.polling import soon


async def test_fault_35_settings_are_followed_and_a_broken_edit_is_told_once(gateway_home):
    await gateway_home.start()
    gateway_home.configure(model="mock/spare")
    await gateway_home.ask("hi")
    assert len(gateway_home.model.requests) == 0
    assert len(gateway_home.spare.requests) == 1

    gateway_home.gateway.ticker.tick()
    (gateway_home.root / "config.toml").write_text("[agents.main\n")
    for _ in range(3):
        gateway_home.gateway.ticker.tick()
    await gateway_home.ask("hi", "guest")
    told = gateway_home.channel.shown()[1:]
    assert len(told) == 1
    assert "The last good settings stay in use" in told[0]
    assert gateway_home.channel.shown("guest") == ["OK."]

    await gateway_home.restart()
    assert (await gateway_home.ask("hi"))[-1] == "OK."
    assert len(gateway_home.spare.requests) == 3


async def test_a_chosen_model_whose_provider_is_gone_does_not_trap_the_chat(gateway_home):
    gateway_home.configure(more='[providers.old]\nbase_url = "http://127.0.0.1:9"')
    await gateway_home.start()
    await gateway_home.ask("/model old/x")
    gateway_home.configure()
    assert (await gateway_home.ask("hi"))[-1] == "OK."


async def test_a_message_that_comes_while_the_settings_are_half_saved_is_kept(gateway_home):
    await gateway_home.start()
    (gateway_home.root / "config.toml").write_text("")
    gateway_home.channel.say("hello")
    await soon(lambda: gateway_home.gateway.status()["channels"][0]["fault"])
    gateway_home.configure()
    gateway_home.gateway.ticker.tick()
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown()[-1] == "OK."

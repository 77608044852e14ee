"""The DingTalk adapter: an internal app's bot, in Stream mode."""

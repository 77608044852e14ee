"""The LINE adapter, built on line-bot-sdk."""

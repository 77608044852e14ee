"""The Slack adapter, built on slack-sdk, in Socket Mode."""

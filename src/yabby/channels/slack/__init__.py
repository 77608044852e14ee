"""Slack, through slack-sdk, in Socket Mode."""

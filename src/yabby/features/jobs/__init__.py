"""Scheduled jobs: reminders, scripts, prompts and the heartbeat."""

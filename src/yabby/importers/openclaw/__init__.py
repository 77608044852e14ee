"""Imports an OpenClaw installation: its settings, workspaces, jobs and conversations."""

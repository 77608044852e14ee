"""Fetches a skill from elsewhere, shows it to the owner, and installs it after their yes."""

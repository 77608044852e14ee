"""Loopback fakes of the chat apps. All implement `base.ChatApp`, which the contract suite uses."""

"""The `settings` tool, with which the owner changes settings and connects accounts from a chat.

A call becomes edits (`edits.py`), and each secret in them moves to a variable (`secret_values.py`). `editor.py`
validates the edits as a draft, and `card.py` words the draft for the owner. After a yes, the features that it concerns
try it before it is saved. They take part through `config/sections.py`.
"""

"""The `settings` tool, with which the owner changes settings and connects accounts from a chat.

A call becomes edits (`edits.py`), whose keys become variables (`secret_values.py`). `editor.py` validates them as a
draft, `card.py` words that for the owner, and after a yes the features try it before it is saved. They take
part through `config/sections.py`.
"""

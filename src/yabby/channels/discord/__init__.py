"""The Discord adapter, built on discord.py's HTTP client and gateway socket.

The library's models are not used: they need a full cache, and one unreadable field would end the connection.
"""

"""Discord, through discord.py's HTTP client and gateway socket.

Its models are not used: they need a full cache, and one field that they cannot read would end the connection.
"""

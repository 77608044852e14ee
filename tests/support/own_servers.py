"""Has the scripted model start a web server for its workspace."""

import re
import socket


def free_port():
    with socket.create_server(("", 0)) as trial:
        return trial.getsockname()[1]


async def start_server(home, address="127.0.0.1", **arguments):
    """Return the server's port, and the result in which the model learns of it."""
    command = f"/usr/bin/python3 -m http.server {(port := free_port())} --bind {address}"
    result = await home.use("process", action="start", command=command, wait=0, **arguments)
    process = re.search(r"Process (\w+)", result)[1]
    while f"localhost:{port}" not in result:
        assert "has ended" not in result, result
        result = await home.use("process", action="poll", id=process, wait=0.1)
    return port, result

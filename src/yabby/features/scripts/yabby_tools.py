"""Lets the agent's own Python scripts call tools. It runs in the sandbox, on whatever Python that has."""

import json
import subprocess


class ToolError(Exception):
    pass


def call(name: str, /, **arguments: object) -> str:
    done = subprocess.run(["call_tool", name, "-"], input=json.dumps(arguments), capture_output=True, encoding="utf-8")
    if done.returncode:
        raise ToolError(done.stderr.strip())
    return done.stdout.rstrip("\n")

"""The module that the agent's own Python scripts import, in the sandbox, to call yabby's tools."""

import json
import subprocess


class ToolError(Exception):
    pass


def call(name: str, /, **arguments: object) -> str:
    done = subprocess.run(["call_tool", name, "-"], input=json.dumps(arguments), capture_output=True, encoding="utf-8")
    if done.returncode:
        raise ToolError(done.stderr.strip())
    return done.stdout.rstrip("\n")

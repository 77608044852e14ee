"""Runs the full soak, which support/soak.py describes, and prints the outcome.

.venv/bin/python tests/e2e/run_soak.py [--messages 1000] [--chats 20] [--kills 50] [--seed 1]
"""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.soak import run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"messages": 1000, "chats": 20, "kills": 50, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    scratch = Path(tempfile.mkdtemp(prefix="yabby-soak-"))
    outcome = run(scratch, **vars(parser.parse_args()))
    print(json.dumps({**asdict(outcome), "home": str(scratch / "home")}, indent=2))
    sys.exit(bool(outcome.faults))

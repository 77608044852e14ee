"""Gives the README's task to a model with five different questions, each in a new home, and times it.

    .venv/bin/python benchmarks/questions.py [MODEL]

Without MODEL it uses the embedded one: keys in the environment are left out.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TASK = "Read question.txt and write the answer to answer.txt"
QUESTIONS = {
    "What is the capital of Japan?": r"tokyo",
    "What is six times seven?": r"42|forty.two",
    "Which planet is the largest in the solar system?": r"jupiter",
    "Who wrote Romeo and Juliet?": r"shakespeare",
    "中国的首都是哪里？": r"北京|beijing",
}


def solve(question: str, model: list[str]) -> tuple[str, float]:
    with tempfile.TemporaryDirectory() as home:
        workspace = Path(home, "workspace")
        workspace.mkdir()
        (workspace / "question.txt").write_text(f"{question}\n", "utf-8")
        environment = {name: value for name, value in os.environ.items() if model or not name.endswith("_API_KEY")}
        command = [str(Path(__file__).parents[1] / "run"), "agent", "-m", TASK, *model]
        start = time.monotonic()
        subprocess.run(command, env={**environment, "YABBY_HOME": home}, capture_output=True, check=False)
        answer = workspace / "answer.txt"
        return answer.read_text("utf-8") if answer.exists() else "", time.monotonic() - start


def main() -> None:
    solved = 0
    for question, expected in QUESTIONS.items():
        answer, seconds = solve(question, ["--model", sys.argv[1]] if sys.argv[1:] else [])
        right = bool(re.search(expected, answer, re.I))
        solved += right
        print(f"{'right' if right else 'WRONG'} {seconds:5.1f} s  {question} -> {answer!r}", flush=True)
    print(f"{solved} of {len(QUESTIONS)} solved")


if __name__ == "__main__":
    main()

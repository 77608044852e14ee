"""How often the `manual` tool's three best sections include a page that answers an owner's question.

    .venv/bin/python benchmarks/manual.py [tune|test]

The questions are in manual_questions.tsv. Tune the search on the half "tune" alone. With a half's name, its misses are
printed.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from yabby.features.manual.search import installed_index


def main() -> None:
    lines = Path(__file__).with_name("manual_questions.tsv").read_text("utf-8").splitlines()
    start, asked, found = time.monotonic(), Counter[str](), Counter[str]()
    installed_index()
    print(f"Reading the manual takes {time.monotonic() - start:.2f} s.")
    for half, pages, question in (each.split("\t") for each in lines if not each.startswith("#")):
        if sys.argv[1:] not in ([], [half]):
            continue
        best = installed_index().search(question)[:3]
        is_found = any(each.page.endswith(f"/{page}") for each in best for page in pages.split())
        group = f"{half}, {'English' if question.isascii() else 'Chinese'}"
        asked[group] += 1
        found[group] += is_found
        if sys.argv[1:] and not is_found:
            print(f"  {question} -> {', '.join(each.name for each in best)}")
    for group in sorted(asked):
        print(f"{group}: {found[group]} of {asked[group]}")


if __name__ == "__main__":
    main()

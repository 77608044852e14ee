"""Hints that a message of the owner's corrects the agent."""

import re

from yabby.core.language.hints.forms import plain

_CORRECTS = re.compile(
    r"^\W*(?:no|nope)\s*[,.!:;—-]|\b(?:wrong|incorrect|instead|i (?:said|meant|told you|asked for)|next time|"
    r"not (?:like (?:that|this)|right|correct|what i)|you (?:forgot|missed|should have|shouldn'?t))\b|"
    r"(?<![对對])不[对對]|(?<!不)[错錯]了|[搞弄写寫][错錯]|不是[这這那][样樣个個么麼]|我[说說要]的是|[应應][该該][用是先]|[别別][这這那][么麼样樣]|下次"
)


def may_correct(message: str) -> bool:
    return bool(_CORRECTS.search(plain(message)))

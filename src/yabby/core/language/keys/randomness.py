"""Tells a key or a password from an ordinary word, a name in code and a placeholder."""

import re
from itertools import pairwise

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_PLACEHOLDER = re.compile(
    r"x{6}|\*{3}|\.{3}|^<.*>$|^\$\{.*\}$|(?:^|[_ -])(?:your|insert|replace|placeholder|here)(?:[_ -]|$)|你的|您的", re.I
)
_PATH = r"^(?:~|\.{1,2}/|/[a-z]+/)"
_NOT_RANDOM = re.compile(rf"^0x|{_PATH}|\.[a-z]{{2,4}}$|^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$")
"""An address on a blockchain, a path, a file's name, or a variable's."""
_ADDRESS = re.compile(
    rf"{_PATH}|^\$\{{|^\w+://|^[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{{2,}}$|^[a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?$"
)
_SHORTEST_RANDOM_RUN = 10


def is_placeholder(value: str) -> bool:
    """Whether a value only shows where a key belongs, as examples in documents do."""
    return bool(_PLACEHOLDER.search(value))


def looks_random(value: str) -> bool:
    """Whether a value has a long run that changes between small letters, capitals and digits more than a name does."""
    if _UUID.fullmatch(value):
        return True
    runs = re.findall(r"[A-Za-z0-9]+", value)
    long = "".join(each for each in runs if len(each) >= _SHORTEST_RANDOM_RUN)
    words = [each for each in runs if re.fullmatch(r"[A-Z]?[a-z]{3,}", each)]
    if _NOT_RANDOM.search(value) or (len(words) > 1 and len(long) < 16) or _is_camel_case(long):
        return False
    kinds = [(each.isdigit(), each.isupper()) for each in long]
    changes = sum(one != other for one, other in pairwise(kinds))
    return changes >= max(3, len(kinds) * (0.15 if re.search(r"\d", long) else 0.35))


def could_be_a_password(word: str) -> bool:
    """Whether a word is unlike the ordinary words of a sentence, and is no address or path."""
    is_unusual = re.search(r"\d|[a-z][A-Z]|[!#$%&*+=@^_]", word.rstrip("!?")) or re.fullmatch(r"[A-Za-z]{16,}", word)
    return bool(is_unusual) and not _ADDRESS.search(word)


def without_punctuation(word: str) -> str:
    """Strip what a sentence puts around a password. A "!" stays, since many passwords end in one."""
    return word.rstrip(".,;").strip("\"'`“”‘’「」").rstrip(".,;")


def _is_camel_case(text: str) -> bool:
    words = [each for each in re.findall(r"(?:^[a-z]|[A-Z])[a-z]{2,}", text) if re.search("[aeiouAEIOU]", each)]
    return len(words) > 1 and len("".join(words)) > 0.65 * len(text)

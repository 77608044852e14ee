"""`CodeSpans`: the parts of a Markdown text that are code, in which a tag is only being talked about."""

import re
from bisect import bisect_right

_CODE = re.compile(r"^ {0,3}(`{3,}|~{3,})[^`\n]*\n.*?(?:^ {0,3}\1|\Z)|(?<!`)(`{1,2})[^`\n]{1,500}\2", re.M | re.S)


class CodeSpans:
    def __init__(self, text: str) -> None:
        self._edges = [edge for each in _CODE.finditer(text) for edge in each.span()]

    def __contains__(self, position: int) -> bool:
        return bisect_right(self._edges, position) % 2 == 1

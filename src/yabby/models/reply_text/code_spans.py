"""`CodeSpans`: the parts of a Markdown text that are code or a quotation, in which a tag is only being talked about."""

import re
from bisect import bisect_right

_FENCED = r"^[ \t>]*+(`{3,}+|~{3,}+)[^`\n]*+\n.*?(?:^[ \t>]*+\1|\Z)"
_INDENTED_OR_QUOTED = r"^(?: {4}|\t| {0,3}>)[^\n]*+"
_INLINE = r"(?<!`)(`{1,2}+)[^`\n]{1,500}+\2"
_CODE = re.compile(f"{_FENCED}|{_INDENTED_OR_QUOTED}|{_INLINE}", re.M | re.S)


class CodeSpans:
    def __init__(self, text: str) -> None:
        self._edges = [edge for each in _CODE.finditer(text) for edge in each.span()]

    def __contains__(self, position: int) -> bool:
        return bisect_right(self._edges, position) % 2 == 1

"""Recognises a tool's result which says that something is still being made, in English or Chinese."""

import re

_MAKING = r"(?:generat|download|process|upload|render|transcod|encod|build|prepar|convert|export|deploy)"
_MAKING_IN_CHINESE = (
    r"(?:生成|[产產]生|下[载載]|[处處]理|上[传傳]|渲染|[转轉][码碼换換檔]|"
    r"排[队隊]|[制製]作|[进進]行|部署|打包|[导導][出入])"
)
_NOT_YET = re.compile(
    rf"\bstill (?:being )?(?:{_MAKING}|runn|pend|load|work)\w*|\b(?:is|are) (?:currently |now )?being {_MAKING}|"
    rf"(?:\bis|\bare|'re) (?:currently |now )?(?:{_MAKING}ing|in progress|queued)\b|"
    rf"""(?:status|state|phase)["']? ?[:=] ?["']?"""
    rf"""(?:pending|queued|running|waiting|in.(?:progress|queue)|{_MAKING}ing)\b|"""
    r"""["'](?:done|ready|finished|completed)["']: ?false|"""
    rf"\b{_MAKING}(?:ing)?\b.{{0,40}}(?:\.\.\.|…|(?<![\d.])\d\d?(?:\.\d+)?%)|"
    rf"\b{_MAKING}ing\b.{{0,20}}\b(\d+) ?/ ?(?!\1\b)\d+|"
    r"\bnot (?:yet )?(?:ready|complete|finished)\b|\bunder ?way\b|\b(?:generation|download|"
    r"upload) in progress\b|\bETA:? ?\d|\bestimated (?:time|wait)\b|"
    r"\b(?:please wait|(?:try again|check back|come back) (?:later|in))\b|"
    rf"(?<![我你他她们們有])(?:正在|[还還仍]在){_MAKING_IN_CHINESE}|{_MAKING_IN_CHINESE}中(?![文国國心])|"
    r"[请請](?:稍[候等后後]|耐心)|(?:尚未|[还還][没沒]).{0,2}(?:完|就[绪緒])|未完成|[预預][计計].{0,12}(?:完成|[秒分])",
    re.I,
)
_DONE = re.compile(
    r"(?<!not )\b(?:done|finished|completed?|saved|success\w*)\b(?![\"']:)|100%|(?<![未没沒])(?:完成|成功)", re.I
)
_READ_AT_EACH_END = 4_000


def says_not_yet(result: str) -> bool:
    """Whether a result says that work is still going on, and no later line says that it is done."""
    is_short = len(result) < 2 * _READ_AT_EACH_END
    text = result if is_short else f"{result[:_READ_AT_EACH_END]}\n{result[-_READ_AT_EACH_END:]}"
    last = max((each.end() for each in _NOT_YET.finditer(text)), default=None)
    return last is not None and not _DONE.search(text[last:].partition("\n")[2])

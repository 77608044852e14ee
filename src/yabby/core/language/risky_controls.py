"""Recognises the words on a web page that mean deleting or paying, in English or Chinese."""

import re
from typing import Literal

from yabby.core.language.rule_sentences import ACTION_VERBS

RiskyAction = Literal["delete", "pay for"]

_DELETE = (
    r"\b(?:delete|erase|destroy|purge|wipe|permanently|(?:close|deactivate) (?:my |your |this )?account|"
    r"(?:move|send) (?:\w+ ){0,3}to (?:the )?(?:trash|bin|recycle bin)|empty (?:the )?(?:trash|bin|recycle bin))\b|"
    r"icon: trash|🗑|(?<![已被])[删刪]除|[注註][销銷].{0,3}[账帐帳]|[销銷][毁毀]|"
    r"(?:移[至到入动動]+|清空)(?:回收站|垃圾|[废廢][纸紙])"
)
_PRICE = r"(?:[$€£¥￥] ?\d|\d ?(?:[€元]|usd|eur|gbp|cny))"
_PAY = (
    r"\b(?:pay|buy|purchase|donate|(?:place|confirm|submit|complete) (?:your |my |the )?order|order now|"
    r"(?:make|send|confirm|submit|complete|authori[sz]e) (?:a |the )?(?:payment|transfer)|send money)\b(?! history)|"
    r"(?<![待已未])(?:支付|付款|[购購][买買]|下[单單])(?!方式|[记記紀][录錄]|[历歷]史|[须須]知|[宝寶])|提交[订訂][单單]|"
    r"(?:[确確][认認]|立即)(?:充值|[转轉][账帳])|"
    rf"(?:\b(?:subscribe|upgrade|renew|book|order|rent|send|transfer|confirm|top up)\b|"
    rf"[订訂][阅閱]|充值|[续續][费費]).*{_PRICE}"
)
_CERTAIN_WORDS: dict[RiskyAction, str] = {"delete": _DELETE, "pay for": _PAY}
_MAYBE_DELETE = r"\b(?:remove|discard|trash|clear (?:all|history|data))\b|(?<![已被])(?:移除|清[空除])"
_VIEW_WORDS = (
    r"\b(?:filters?|search|sort(?:ing)?|selection|format(?:ting)?|cart|basket)\b|"
    r"[筛篩][选選]|[过過][滤濾]|[购購]物[车車]"
)
_LEADING = r"\W*(?:(?:confirm|bulk|batch|also|yes,?) |[确確][认認定]|批量|永久|[彻徹]底|全部)?"
_WARNINGS: dict[RiskyAction, str] = {
    "delete": r"\bwill (?:\w+ ){0,2}(?:delet|remov|eras|destroy)|\b(?:cannot|can't|can’t) be (?:undone|recovered)|"
    r"[将將][会會]?被?(?:永久)?[删刪]除|(?:[无無]法|不可)(?:恢[复復]|撤[销銷]|[复復]原)",
    "pay for": r"\bwill be (?:charged|billed|debited)|\bcharge (?:your|my|the) |扣[款费費]",
}
_ASKING = r"[?？]|\b(?:are you sure|please confirm|to confirm)\b|[确確][定认認]|是否"
_ASKING_FOR_HELP = r"\W*(?:how|why|what|when|where|(?:can|do|should) i)\b|.*(?:如何|怎[么麼样樣]|[为為]什[么麼])"
_AGREEING = (
    r"\W*(?:yes|ok|okay|confirm|i.m sure|i understand|complete|finish|submit)\b|\W*(?:是|好|[确確][定认認]|完成|提交)"
)
_CONTINUING = r"\W*(?:continue|proceed)\b|\W*[继繼][续續]"
_DECLINING = (
    r"\W*(?:no|not now|cancel|close|dismiss|keep|back|go back|never ?mind|don.t|do not)\b"
    r"(?! (?:my |your |this )?account)|"
    r"\W*(?:取消|否|不|返回|[关關][闭閉]|保留|再想想)|[×✕x]$|icon: (?:x|close|times)"
)
_CHECKOUT = (
    r"\W*(?:check ?out|payment(?! \w)|(?:review|confirm) (?:your )?(?:order|payment))\b|"
    r"收[银銀]台|[确確][认認][订訂][单單]|[结結][算账帳]"
)
_READ_ONLY = (
    r"\W*(?:search|find|filter|sort|apply filters?|(?:log|sign) ?(?:in|out))\b|"
    r"\W*(?:搜[索尋]|查[询詢找]|[筛篩][选選]|登[录錄入出]|退出)"
)


_SIGN_IN = r"\W*(?:(?:log|sign)[ -]?(?:in|on)|(?:立即)?登 ?[录錄入陆陸])\W*"
SEND_BUTTON = re.compile(rf"\W*(?:{ACTION_VERBS['send']}|submit|提交)", re.I)


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text.replace("_", " "), re.I))


def _starts(pattern: str, text: str) -> bool:
    return bool(re.match(pattern, text.replace("_", " "), re.I))


def risk_of_button(name: str) -> RiskyAction | None:
    """Return what a button with this name, such as "Delete channel", would do."""
    if _starts(r"\W*(?:no\b|don.t|do not|不|取消)", name):
        return None
    return next((risk for risk, words in _CERTAIN_WORDS.items() if _has(words, name)), None)


def may_delete(name: str) -> bool:
    """Whether a name may mean deleting. "Remove" can be said of a record, or of a row that is not saved yet."""
    return _has(_DELETE, name) or (_has(_MAYBE_DELETE, name) and not _has(_VIEW_WORDS, name))


def begins_with_deleting(text: str) -> bool:
    """Whether an option or a title is a command to delete. The permission "Can delete user" is not."""
    return may_delete(text) and _starts(f"{_LEADING}(?:{_DELETE}|{_MAYBE_DELETE})", text)


def risk_to_confirm(text: str, warnings_count: bool) -> RiskyAction | None:
    """Return what a text asks its reader to confirm."""
    for sentence in re.split(r"(?<=[.!?])\s|(?<=[。！？\n])", text):
        is_asking = _has(_ASKING, sentence) and not _starts(_ASKING_FOR_HELP, sentence)
        if is_asking and (risk := "delete" if may_delete(sentence) else risk_of_button(sentence)):
            return risk
    if warnings_count or _has(r"\bare you sure\b|[确確][定认認].*[吗嗎?？]", text):
        return next((risk for risk in reversed(_WARNINGS) if _has(_WARNINGS[risk], text)), None)
    return None


def risk_of_title(title: str, is_a_dialog: bool) -> RiskyAction | None:
    """Return what a dialog or a page with this title is for. A page's title, such as "Pay slips", is often a topic."""
    if begins_with_deleting(title) and not _starts(r"\W*trash\b", title):
        return "delete"
    return "pay for" if _starts(_CHECKOUT, title) or (is_a_dialog and _starts(f"{_LEADING}(?:{_PAY})", title)) else None


def is_a_poll(text: str) -> bool:
    """Whether a text asks for feedback or about cookies, as under an article on how to delete something."""
    return _has(r"\b(?:helpful|useful|cookies?)\b|有[帮幫]助|有用", text)


def is_a_question(text: str) -> bool:
    return _has(_ASKING, text)


def agrees(name: str, to: RiskyAction | None = None) -> bool:
    """Whether a button says yes. In a checkout, "Continue" only leads to the next page."""
    return _starts(_AGREEING, name) or (to != "pay for" and _starts(_CONTINUING, name))


def declines(name: str) -> bool:
    return _starts(_DECLINING, name)


def signs_in(name: str) -> bool:
    return bool(re.fullmatch(_SIGN_IN, name, re.I))


def is_read_only(name: str) -> bool:
    """Whether a button only searches, filters, or logs in or out."""
    return _starts(_READ_ONLY, name)

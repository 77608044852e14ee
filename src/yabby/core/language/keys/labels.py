"""Finds keys and passwords that have no form of their own, by the words around them."""

import re
from collections.abc import Iterator

from yabby.core.language.keys.randomness import could_be_a_password, looks_random, without_punctuation

_FLAGS = re.I | re.A
_CONTEXT = 100
"""How many characters beside a value are looked at."""

_KEY_LABEL = (
    r"(?:(?<![a-z])(?:(?:api|access|app|auth|secret)?(?:key|token|secret)|authorization|bearer|(?-i:PAT|AK|SK))"
    r"|(?-i:(?<=[a-z])(?:Key|Token|Secret)|_PASSWORD)|[密秘][钥鑰]|金[钥鑰]|令牌|[权權]杖)(?![a-z0-9_/-])"
)
_MARKS = r"""[\s"'`*_|“”「」(（]{0,6}"""
"""Quotes, brackets and a chat app's markup."""
_IS = r"(?:\b(?:is|to|below)\b|['’]s |如下|[是为為成]|[:=：＝→👉]|->|=>|\",)"
_LINK = (
    # `token X`, `token, X`, `key for Mistral X`, or a few words and then as in `… is X` and `…：X`.
    rf"(?P<between>|[,，?？>]| -| for [\w.-]{{1,30}}|[^\n,.;!?，。；！？\0]{{0,40}}?{_IS})"
    rf"{_MARKS}(?:{_IS}{_MARKS})?(?:Bearer |Basic )?"
)
_VALUE = re.compile(r"(?<![A-Za-z0-9+/])(?!//|[a-z]+/\w+/)[\w+/][\w+/.~-]{14,2000}[\w+/-]={0,2}(?![\w(@])", re.A)
_LABEL = re.compile(_KEY_LABEL, _FLAGS)
_LINK_TO_THE_END = re.compile(rf"{_LINK}\Z", _FLAGS)
_LABEL_AFTER = re.compile(
    rf"{_MARKS}[,，]?\s?(?:(?:(?:this |that )?is|as) (?:my|the|our|its) |[这這]?[个個]?就?是|[作做][为為])"
    rf"[^\n,.?，。？]{{0,25}}?(?P<label>{_KEY_LABEL})(?: \w+)?",
    _FLAGS,
)
_ANOTHER_KIND_OF_KEY = re.compile(
    r"(?:page|next|cursor|continuation|sync|csrf|xsrf|public|publishable|primary|foreign|cache|idempotency|partition|"
    r"sort|object|redis|s3|routing|recv|duplicate|unique|host|gpg|licen[cs]e|product|unexpected|invalid|share|"
    r"(?:price|value|holders) of(?: the| this)?|[缓緩]存的?|for)[ _-]?\Z",
    _FLAGS,
)
_ANOTHER_THING = re.compile(
    r"(?<![a-z])(?:commit|hash|sha\d*|md5|checksum|fingerprint|u?u?id|request|trace|order|file|address|contract|name)"
    r"(?![a-z])|[订訂][单單]|[单單编編][号號]|地址|合[约約]|提交|哈希|文件|[记記][录錄]",
    _FLAGS,
)
_A_FIELD_CALLED_KEY = re.compile(r"""(?:["']key["']\s?:|<\w[^<>]*\skey=)\s?["'{]?\Z""", _FLAGS)
_IN_A_LINK = re.compile(r"://\S*\Z")
_IN_A_LINK_TO_AN_API = re.compile(
    r"://(?=\S*(?:\bapi|api\.|mcp|/v\d+/\S*key=|access_token=|secret=))\S*[?&][\w-]+=\Z", _FLAGS
)

_GROUPS = r"(?:[a-z]{4}(?:[ -][a-z]{4}){3}|[A-Z]{4}(?:[ -][A-Z]{4}){3})(?![A-Za-z0-9-])"
_APP_PASSWORD = re.compile(
    rf"(?i:(?:app(?:lication)?(?:[ -]specific)? password|授[权權][码碼]|[专專]用密[码碼]){_LINK})"
    rf"(?P<value>{_GROUPS}|[A-Za-z0-9]{{16}}(?![\w-]))",
    re.A,
)
_PASSWORD = re.compile(
    rf"(?:password|passwd|\bpwd?|密[码碼])(?![a-z0-9_])(?: for (?:it|that|this|\S+@\S+\w))?"
    rf"{_MARKS}(?:{_IS}{_MARKS}){{0,2}}"
    r"(?P<value>[!#-&(-_a-~]{8,200}|[a-z]{4}[ -])",
    _FLAGS,
)
_AN_ACCOUNT = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+\.\w|caldav|imap|mcpServers", _FLAGS)
_A_RECIPIENT = re.compile(r"(?:\b(?:tell|ask|cc|(?<!connect )(?<!log in )to)|^e?mail|[给給]|告[诉訴])\s?\Z", _FLAGS)
_A_SHARED_PASSWORD = re.compile(
    r"(?:wi-?fi|wlan|zoom|meeting|door|zip|pdf|[无無][线線]网?|[会會][议議]|[门門][锁鎖禁]|解[压壓])[ 的]{0,2}\Z",
    _FLAGS,
)
_IN_A_CALL = re.compile(r"\w\([^()\n]*\Z")
_CODE = re.compile(r"[A-Za-z]*[_.(\[][A-Za-z_.()\[\]]*")
_PASSWORD_IN_AN_ADDRESS = re.compile(r"\w://[\w.%+-]{0,100}:(?P<value>[^\s/@\"']{8,200})@(?!localhost|127\.)", re.A)


def names_a_key(text: str) -> bool:
    return bool(_LABEL.search(text))


def labelled_keys(text: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and the value of each random word that the text calls a key, a token or a secret."""
    for each in (x for x in _VALUE.finditer(text) if looks_random(x[0])):
        before = text[max(0, each.start() - 3 * _CONTEXT) : each.start()]
        if _IN_A_LINK.search(before) and not _IN_A_LINK_TO_AN_API.search(before):
            continue  # a shared link stops working without its token
        if label := _label_in(before[-_CONTEXT:]) or _label_after(text[each.end() : each.end() + _CONTEXT]):
            kind = re.search("TOKEN|SECRET|PASSWORD", label.upper().replace("BEARER", "TOKEN"))
            yield kind[0] if kind else "KEY", each[0]


def labelled_passwords(text: str) -> Iterator[str]:
    """Yield the passwords of accounts. Any other, such as the Wi-Fi's, may be one to remember and repeat."""
    yield from (x["value"] for x in _APP_PASSWORD.finditer(text) if not _has_common_words(x["value"]))
    yield from (x["value"] for x in _PASSWORD_IN_AN_ADDRESS.finditer(text) if looks_random(x["value"]))
    for each in _PASSWORD.finditer(text) if _names_an_account(text) else ():
        before, value = text[max(0, each.start() - _CONTEXT) : each.start()], without_punctuation(each["value"])
        if _A_SHARED_PASSWORD.search(before) or (_IN_A_CALL.search(before) and not looks_random(value)):
            continue
        if grouped := app_passwords_in(text[each.start("value") : each.start("value") + 20]):
            yield grouped[0]
        elif len(value) >= 8 and could_be_a_password(value) and not _CODE.fullmatch(value):
            yield value


def app_passwords_in(text: str) -> list[str]:
    """Return what has the form of Google's or Apple's app passwords: four groups of four letters."""
    return [each for each in re.findall(rf"(?<![\w-]){_GROUPS}", text, re.A) if not _has_common_words(each)]


def _label_in(before: str) -> str | None:
    """Return the label that the text before a value gives it."""
    for label in [] if _A_FIELD_CALLED_KEY.search(before) else _LABEL.finditer(before):
        link = _LINK_TO_THE_END.match(before, label.end())
        if link and not (
            _ANOTHER_THING.search(link["between"]) or _ANOTHER_KIND_OF_KEY.search(before[: label.start()])
        ):
            return label[0]
    return None


def _label_after(after: str) -> str | None:
    """Return the label in words such as "is my token"."""
    if not (found := _LABEL_AFTER.match(after)) or _ANOTHER_THING.search(found[0]):
        return None
    return None if _ANOTHER_KIND_OF_KEY.search(after[: found.start("label")]) else found["label"]


def _names_an_account(text: str) -> bool:
    """Whether the text has a mail address that is not of someone to write to, or names a server."""
    starts = (each.start() for each in _AN_ACCOUNT.finditer(text))
    return any(not _A_RECIPIENT.search(text, max(0, each - 20), each) for each in starts)


def _has_common_words(groups: str) -> bool:
    common = "that this with have from what when will your they them then were been does just some more work here"
    return bool(set(groups.lower().split()) & set(common.split()))

"""Finds the keys in a text: by a service's own form, or by a label in front of something that looks random."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from yabby.core.secrets import MASK

_FORMS = {
    "PRIVATE_KEY": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[A-Za-z0-9+/=\s:,]|\\[rn]|-(?!----)){40,20000}"
    r"(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?",
    "TELEGRAM_TOKEN": r"\d{6,12}:AA[\w-]{28,}",
    "DISCORD_TOKEN": r"[MNO][\w-]{22,27}\.[\w-]{6}\.[\w-]{27,}",
    "SLACK_APP_TOKEN": r"xapp-[\w-]{20,}",
    "SLACK_TOKEN": r"xox[abeprs]-[\w-]{20,}",
    "ANTHROPIC_KEY": r"sk-ant-[\w-]{20,}",
    "OPENROUTER_KEY": r"sk-or-[\w-]{20,}",
    "OPENAI_KEY": r"sk-(?:proj|svcacct|admin)-[\w-]{20,}",
    # Also DeepSeek, Moonshot and Qwen. The long run tells a key from words with hyphens.
    "API_KEY": r"sk-(?=[\w-]{0,60}?[A-Za-z0-9]{16})[\w-]{20,}",
    "GOOGLE_KEY": r"(?:AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{30,}[\w-])",
    "GROQ_KEY": r"gsk_[A-Za-z0-9]{30,}",
    "XAI_KEY": r"xai-[A-Za-z0-9]{30,}",
    "GLM_KEY": r"[0-9a-f]{32}\.[A-Za-z0-9]{16}(?![\w.])",
    "PERPLEXITY_KEY": r"pplx-[A-Za-z0-9]{30,}",
    "TAVILY_KEY": r"tvly-[\w-]{20,}",
    "BRAVE_KEY": r"BSA(?=[\w-]{0,28}[a-z])[\w-]{24,28}(?![\w-])",
    "HUGGING_FACE_TOKEN": r"hf_[A-Za-z0-9]{30,}",
    "GITHUB_TOKEN": r"(?:gh[opsru]_[A-Za-z0-9]{30,}|github_pat_\w{30,})",
    "GITLAB_TOKEN": r"glpat-[\w.-]{19,}[\w-]",
    "NOTION_TOKEN": r"(?:ntn|secret)_[A-Za-z0-9]{36,}",
    "LINEAR_KEY": r"lin_api_[A-Za-z0-9]{30,}",
    "STRIPE_KEY": r"[rs]k_(?:live|test)_[A-Za-z0-9]{20,}",
    "SENDGRID_KEY": r"SG\.[\w-]{20,24}\.[\w-]{40,}",
    "NPM_TOKEN": r"npm_[A-Za-z0-9]{36,}",
    "PYPI_TOKEN": r"pypi-AgE[\w-]{40,}",
    "WEB_TOKEN": r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}",
    # Whoever has a calendar's private address can read the calendar.
    "CALENDAR_SECRET": r"(?:https|webcal)://(?:calendar\.google\.com/calendar/ical/[^/\s]{1,200}/private-\w+/\w+\.ics"
    r"|p\d+-cal\w+\.icloud\.com(?:\.cn)?/published/\d/[\w-]+"
    r"|outlook\.(?:live|office|office365)\.com/owa/calendar/[\w@.%/-]{1,300}\.ics)",
}
_ANY_FORM = re.compile(
    # A key starts a word, or follows the "bot" of Telegram's addresses, or a line end that is written as in JSON.
    r"(?:(?<![\w-])|(?<=/bot)|(?<=\\n))(?:" + "|".join(f"(?P<{kind}>{form})" for kind, form in _FORMS.items()) + ")",
    re.A,
)

# What stands between a label and its value, as in `"token": "…`, `--token …`, `token is …` and `密钥是：…`.
_LINK = r"""(?:",|["'`])?[ \t]{0,3}(?:is|是|[为為])?[ \t]{0,3}[:=：]?\s{0,3}["'`“「]?(?:Bearer |Basic )?"""
_LABELLED = re.compile(
    r"(?P<label>(?:api|access|app|auth|secret|encrypt|licen[cs]e|private|subscription|my|the|its|new)[ _-]?key"
    r"|(?-i:_KEY|_PAT)|token|secret|authorization|bearer|[密秘][钥鑰]|金[钥鑰]|令牌|[权權]杖)"
    rf"(?: for [\w.-]{{1,30}})?(?![A-Za-z0-9_/-]){_LINK}(?P<value>[\w+/=.~-]{{16,2000}})",
    re.I | re.A,
)
_NOT_A_KEY = re.compile(
    r"(?:page|next|cursor|continuation|sync|csrf|xsrf|public|primary|foreign|cache|idempotency|partition)[ _-]?$", re.I
)
_APP_PASSWORD = r"[a-z]{4}(?:[ -][a-z]{4}){3}(?![A-Za-z0-9-])"
_LABELLED_APP_PASSWORD = re.compile(
    rf"(?i:app(?:lication)?(?:[ -]specific)? password|授[权權][码碼]|[专專]用密[码碼]){_LINK}"
    rf"(?P<value>{_APP_PASSWORD}|[A-Za-z0-9]{{16}}(?![\w-]))",
    re.A,
)
_LABELLED_PASSWORD = re.compile(
    rf"""(?:password|passwd|pwd|密[码碼])(?![A-Za-z0-9_]){_LINK}(?P<value>[!#-&(-_a-~]{{8,200}})""", re.I | re.A
)
_AN_ACCOUNT = re.compile(r"\w@[\w-]+\.\w|caldav|imap|mcpServers", re.I)
_PASSWORD_IN_AN_ADDRESS = re.compile(r"\w://[\w.%+-]{0,100}:(?P<value>[^\s/@\"']{8,200})@(?!localhost|127\.)", re.A)
_PLACEHOLDER = re.compile(
    r"x{6}|\*{3}|\.{3}|^<.*>$|^\$\{.*\}$|(?:^|[_ -])(?:your|insert|replace|placeholder|here)(?:[_ -]|$)|你的|您的", re.I
)
_NOT_RANDOM = re.compile(r"^0x|^[./~]|\.[a-z]{2,4}$|^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$|^(?:[A-Z]?[a-z]{2,}+[_.-]?)++\d*$")
"""An address on a blockchain, a path, or a name in code."""
_CODE = re.compile(r"[A-Za-z]*[_.(\[][A-Za-z_.()\[\]]*")
_SHORTEST_LONE_KEY = 24


@dataclass(frozen=True)
class FoundKey:
    kind: str
    """What it seems to be, as the end of a variable's name, such as GITHUB_TOKEN."""
    value: str


def keys_in(text: str) -> list[FoundKey]:
    """Return each key in the text once. One that has a service's form is named after that service."""
    found = {each[0].strip(): each.lastgroup or "KEY" for each in _ANY_FORM.finditer(text)}
    rest = MASK.sub("\0", _ANY_FORM.sub("\0", text))
    for kind, value in _labelled(rest):
        found.setdefault(value, kind)
    if _is_a_lone_key(rest.strip()):
        found.setdefault(rest.strip(), "KEY")
    return [FoundKey(kind, value) for value, kind in found.items() if not is_placeholder(value)]


def is_placeholder(value: str) -> bool:
    """Whether a value only shows where a key belongs, as examples in documents do."""
    return bool(_PLACEHOLDER.search(value))


def looks_random(value: str) -> bool:
    """Whether a value changes between small letters, capitals and digits more often than a name in code does."""
    if _NOT_RANDOM.search(value):
        return False
    kinds = [(each.isdigit(), each.isupper()) for each in value if each.isalnum()]
    changes = sum(one != other for one, other in pairwise(kinds))
    return changes >= max(3, len(kinds) * (0.18 if re.search(r"\d", value) else 0.4))


def could_be_a_password(word: str) -> bool:
    """Whether a word is unlike the ordinary words of a sentence, and is no address or path."""
    if re.fullmatch(r"\w+://.*|[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}|[a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?", word):
        return False
    is_unusual = re.search(r"\d|[a-z][A-Z]|[!#$%&*+=@^_]", word) or re.fullmatch(r"[A-Za-z]{16,}", word)
    return bool(is_unusual) and not word.startswith(("/", "~/", "${"))


def without_punctuation(word: str) -> str:
    """Strip what a sentence puts around a password. A "!" stays, since many passwords end in one."""
    return word.strip("\"'`“”‘’「」\ufeff\u200b").rstrip(".,;")


def app_passwords_in(text: str) -> list[str]:
    """Return what has the form of Google's or Apple's app passwords: four groups of four letters."""
    return [each for each in re.findall(rf"(?<![\w-]){_APP_PASSWORD}", text, re.A) if not _has_common_words(each)]


def _has_common_words(groups: str) -> bool:
    common = "that this with have from what when will your they them then were been does just some more work here"
    return bool(set(groups.split()) & set(common.split()))


def _labelled(text: str) -> Iterator[tuple[str, str]]:
    for each in _LABELLED.finditer(text):
        value, label = each["value"].rstrip("."), each["label"].upper()
        if looks_random(value) and not _NOT_A_KEY.search(text[max(0, each.start() - 15) : each.start()]):
            yield "TOKEN" if label in ("TOKEN", "BEARER") else "SECRET" if label == "SECRET" else "KEY", value
    yield from (
        ("PASSWORD", x["value"]) for x in _LABELLED_APP_PASSWORD.finditer(text) if not _has_common_words(x["value"])
    )
    yield from (("PASSWORD", x["value"]) for x in _PASSWORD_IN_AN_ADDRESS.finditer(text) if looks_random(x["value"]))
    # Any other password, such as that of the Wi-Fi, may be one that the owner wants remembered and repeated.
    for each in _LABELLED_PASSWORD.finditer(text) if _AN_ACCOUNT.search(text) else ():
        if grouped := app_passwords_in(text[each.start("value") :][:20]):
            yield "PASSWORD", grouped[0]
        elif (
            len(value := without_punctuation(each["value"])) >= 8
            and could_be_a_password(value)
            and not _CODE.fullmatch(value)
        ):
            yield "PASSWORD", value


def _is_a_lone_key(text: str) -> bool:
    """Whether a whole message is one random word. A hash or a parcel's number lacks one of the three kinds."""
    is_a_word = len(text) >= _SHORTEST_LONE_KEY and re.fullmatch(r"[\w+/=-]+", text, re.A)
    return bool(is_a_word and all(re.search(x, text) for x in ("[a-z]", "[A-Z]", r"\d")) and looks_random(text))

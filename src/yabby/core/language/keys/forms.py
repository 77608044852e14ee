"""Finds the keys in a text: by a service's own form, by a label, or as a message that is one random word."""

import re
from dataclasses import dataclass

from yabby.core.language.keys.labels import labelled_keys, labelled_passwords, names_a_key
from yabby.core.language.keys.randomness import is_placeholder, looks_random
from yabby.core.secrets import MASK

_FORMS = {
    "PRIVATE_KEY": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[A-Za-z0-9+/=\s:,]|\\[rn]|-(?!----)){40,20000}"
    r"(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
    # The rest of one, in the next part of a message that the chat app has split.
    r"|\A[A-Za-z0-9+/=\s]{8,20000}-----END [A-Z ]{0,20}PRIVATE KEY-----",
    "TELEGRAM_TOKEN": r"\d{6,12}:AA[\w-]{28,}",
    "DISCORD_TOKEN": r"[MNO][\w-]{22,27}\.[\w-]{6}\.[\w-]{27,}",
    "SLACK_APP_TOKEN": r"xapp-[\w-]{20,}",
    "SLACK_TOKEN": r"xox[abeprs]-[\w-]{20,}",
    "ANTHROPIC_KEY": r"sk-ant-[\w-]{20,}",
    "OPENROUTER_KEY": r"sk-or-[\w-]{20,}",
    "OPENAI_KEY": r"sk-(?:proj|svcacct|admin)-[\w-]{20,}",
    # Also DeepSeek, Moonshot, Qwen and ElevenLabs. The long run tells a key from words with hyphens.
    "API_KEY": r"sk[-_](?!live_|test_)(?=[\w-]{0,60}?[A-Za-z0-9]{16})[\w-]{20,}",
    "GOOGLE_KEY": r"(?:AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{30,}[\w-])",
    "GROQ_KEY": r"gsk_[A-Za-z0-9]{30,}",
    "XAI_KEY": r"xai-[A-Za-z0-9]{30,}",
    "GLM_KEY": r"[0-9a-f]{32}\.[A-Za-z0-9]{16}(?![\w.])",
    "PERPLEXITY_KEY": r"pplx-[A-Za-z0-9]{30,}",
    "TAVILY_KEY": r"tvly-[\w-]{20,}",
    "BRAVE_KEY": r"BSA(?=[\w-]{0,28}[a-z])(?![\w-]{0,20}[_-][A-Z]?[a-z]{5})[\w-]{24,28}(?![\w-])",
    "HUGGING_FACE_TOKEN": r"hf_[A-Za-z0-9]{30,}",
    "GITHUB_TOKEN": r"(?:gh[opsru]_[A-Za-z0-9]{30,}|github_pat_\w{30,})",
    "GITLAB_TOKEN": r"glpat-[\w.-]{19,}[\w-]",
    "NOTION_TOKEN": r"(?:ntn|secret)_[A-Za-z0-9]{36,}",
    "LINEAR_KEY": r"lin_api_[A-Za-z0-9]{30,}",
    "STRIPE_KEY": r"[rs]k_(?:live|test)_[A-Za-z0-9]{20,}",
    "SENDGRID_KEY": r"SG\.[\w-]{20,24}\.[\w-]{40,}",
    "REPLICATE_TOKEN": r"r8_[A-Za-z0-9]{30,}",
    "NPM_TOKEN": r"npm_[A-Za-z0-9]{36,}",
    "PYPI_TOKEN": r"pypi-AgE[\w-]{40,}",
    "WEB_TOKEN": r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}",
    # Whoever has a calendar's private address can read the calendar.
    "CALENDAR_SECRET": r"(?:https|webcal)://(?:calendar\.google\.com/calendar/ical/[^/\s]{1,200}/private-\w+/\w+\.ics"
    r"|p\d+-cal\w+\.icloud\.com(?:\.cn)?/published/\d/[\w-]+"
    r"|outlook\.(?:live|office|office365)\.com/owa/calendar/[\w@.%/-]{1,300}\.ics)",
}
_ANY_FORM = re.compile(
    # A key starts a word, or follows a word's first mark, the "bot" of Telegram's addresses, or JSON's line end.
    r"(?:(?<![\w-])|(?<=[_-])(?<![\w-]{2})|(?<=key-)|(?<=/bot)|(?<=\\n))"
    + f"(?:{'|'.join(f'(?P<{kind}>{form})' for kind, form in _FORMS.items())})",
    re.A,
)

_INVISIBLE = re.compile(r"(?<=[!-~])[\u00ad\u200b-\u200f\u2060\ufeff]+|[\u200b\u2060\ufeff]+")
_WIDE_COLON_IN_A_TOKEN = re.compile(r"(?<=\d{6})：(?=AA[\w-]{28})", re.A)
_A_KNOWN_ID = re.compile(
    r"(?:cus|sub|pi|ch|cs|in|evt|acct|price|prod|req|msg|call|toolu|run|resp|chatcmpl|file|user|org)[_-].*"
    r"|1[\w-]{32}|1[\w-]{43}|UC[\w-]{22}|PL[\w-]{32}"
)
"""An id of Stripe's or of a model's API, or that of a Google document or of a channel or playlist on YouTube."""
_SHORTEST_LONE_KEY, _SHORTEST_EXPECTED_KEY = 24, 16


@dataclass(frozen=True)
class FoundKey:
    kind: str
    """What it seems to be, as the end of a variable's name, such as GITHUB_TOKEN."""
    value: str

    @property
    def names_its_service(self) -> bool:
        return self.kind in _FORMS and self.kind not in ("API_KEY", "WEB_TOKEN")


def keys_in(text: str, is_expected: bool = False) -> list[FoundKey]:
    """Return each key in the text once. If one `is_expected`, any random word that stands alone is a key."""
    found = {_value_of(each): each.lastgroup or "KEY" for each in _ANY_FORM.finditer(text)}
    rest = MASK.sub("\0", _ANY_FORM.sub("\0", text))
    for kind, value in labelled_keys(rest):
        found.setdefault(value, kind)
    for value in labelled_passwords(rest):
        found.setdefault(value, "PASSWORD")
    if _is_a_lone_key(word := without_markup(rest), is_expected):
        found.setdefault(word, "KEY")
    return [FoundKey(kind, value) for value, kind in found.items() if not is_placeholder(value)]


def announces_a_key(text: str) -> bool:
    """Whether a message such as "here is my API key" may have the key follow in a message of its own."""
    return len(text) <= 100 and names_a_key(text) and not keys_in(text)


def with_keys_mended(text: str) -> str:
    """Undo what copying does to a key: invisible characters from a web page, and a Chinese keyboard's colon."""
    return _WIDE_COLON_IN_A_TOKEN.sub(":", _INVISIBLE.sub("", text))


def without_markup(message: str) -> str:
    """Strip the quotes, or the marks for code, bold or a spoiler, that stand around a whole message."""
    text = message.strip()
    for start, end in (("```", "```"), ("||", "||"), ("**", "**"), "``", '""', "''", "“”", "「」"):
        if len(text) > len(start + end) and text.startswith(start) and text.endswith(end):
            text = text[len(start) : -len(end)].strip()
    return text


def _value_of(found: re.Match[str]) -> str:
    is_in_italics = found.string[found.start() - 1 : found.start()] == "_" and found[0].endswith("_")
    return found[0][:-1] if is_in_italics else found[0].strip()


def _is_a_lone_key(word: str, is_expected: bool) -> bool:
    if not (re.fullmatch(r"[\w+/-]+={0,2}", word, re.A) and looks_random(word)):
        return False
    if is_expected:
        return len(word) >= _SHORTEST_EXPECTED_KEY
    has_all_kinds = all(re.search(x, word) for x in ("[a-z]", "[A-Z]", r"\d"))  # unlike a hash or a parcel's number
    return len(word) >= _SHORTEST_LONE_KEY and has_all_kinds and not _A_KNOWN_ID.fullmatch(word)

"""The words with which the owner answers a card or a question in the terminal, or sets a switch or a time zone."""

import re
from typing import NamedTuple
from unicodedata import normalize

YES = ("y", "yes", "是")
NO = ("n", "no", "否", "不")
DECLINING = (*NO, "skip", "不要")
CARD_KEYS = {"t": "task", "a": "always"}
"""The letters that answer a card in the terminal, whose prompt names them."""
SWITCH_ON = ("on", "true", "yes")
SWITCH_OFF = ("off", "false", "no", "none", "never", "disabled", "0", "", "关", "关闭", "關閉")
INTERVAL_NAMES = {"hourly": "1h", "daily": "1d"}
TIME_ZONE_CITIES = {
    **dict.fromkeys(("beijing", "asia/beijing", "china", "北京", "上海", "中国"), "shanghai"),
    **dict.fromkeys(("台北", "臺北"), "taipei"),
    "香港": "hong kong",
    "新加坡": "singapore",
}
"""Other names for the cities that time zones are named after."""
PROVIDER_NAMES = {
    "克劳德": "anthropic",
    "克勞德": "anthropic",
    "谷歌": "gemini",
    "月之暗面": "moonshot",
    "深度求索": "deepseek",
    **dict.fromkeys(("通义", "通義", "千问", "千問", "通义千问", "通義千問", "百炼", "阿里云"), "qwen-cn"),
    **dict.fromkeys(("智谱", "智譜"), "zai-cn"),
    **dict.fromkeys(("海螺", "稀宇"), "minimax-cn"),
    **dict.fromkeys(("本地", "本机", "本機"), "local"),
    **dict.fromkeys(("其他", "其它"), "other"),
}
"""What providers of models are called in Chinese."""


_CARD_WORDS = {
    "once": r"y|yes|yeah|yep|yup|ok|okay|sure|once|approved?|allow|"
    r"go ahead|(?:yes|ok),? please|👍|✅|"
    r"(?:好|是|[对對]|行|可以|同意|批准|允[许許]|[确確][认認定]|[没沒][问問][题題])[的啊呀吧喔哦啦了]?|"
    r"s[ií]|sim|oui|ja|はい|네|да",
    "no": r"n|no|nope|nah|deny|refuse|don'?t|no,? thanks|👎|❌|"
    r"(?:不|不[要行用好准]|不可以|不同意|否|拒[绝絕]|算了)[啊吧啦了]?|não|non|nein|いいえ|아니요|нет",
    "continue": r"continue|go on|carry on|[继繼][续續][吧啊]?",
    "task": r"(?:for )?(?:this )?task|[这這]次任[务務]",
    "always": r"always|[总總]是",
}
_NUMBER = re.compile(r"#?(\d{1,3})[号號]?")
_WANTS_AN_ANSWER = re.compile(
    r"[?？]|\b(?:yes|reply|say|confirm)\b|回[复覆答]|[说說]好|[确確][认認]|同意|要不要|[吗嗎]", re.I
)


class CardAnswer(NamedTuple):
    word: str
    """One of once, no, continue, task and always, or empty if the message is only a number."""
    number: int | None


def card_answer_in(message: str) -> CardAnswer | None:
    """Return the answer that a message is, if it is nothing but a yes or a no, a card's number, or both."""
    if len(message) > 40:
        return None
    text = normalize("NFKC", message).casefold().replace("’", "'")
    numbers, rest = _NUMBER.findall(text), _NUMBER.sub("", text).strip(" \t\r\n.,:!~。、\ufe0f")
    word = next((name for name, words in _CARD_WORDS.items() if re.fullmatch(words, rest)), "")
    if len(numbers) > 1 or not (word or (numbers and not rest)):
        return None
    return CardAnswer(word, int(numbers[0]) if numbers else None)


def asks_for_an_answer(reply: str) -> bool:
    """Whether a bare yes or no could be an answer to this reply."""
    return bool(_WANTS_AN_ANSWER.search(reply))

"""Hints at what a message of the owner's may ask for."""

import re

from yabby.core.language.hints.forms import (
    has_content,
    is_a_question,
    is_other_language,
    may_state_a_fact,
    opens_with_agreement,
    plain,
)

_INSTRUCTS = re.compile(
    r"\b(?:always|never|ever|from (?:now|here|today)|forward|future|henceforth|permanent\w*|default|rules?|policy|"
    r"(?:every|each|any|next) time|whenever|anything|nothing|everything|no more|no longer|any ?more|only|must\w*|"
    r"off.limits|hands off|circumstances|allowed|forbid\w*|avoid|prefer\w*|rather|stick to|call me|address me|"
    r"(?:stop|quit) \w+ing|stay (?:out|away|off)|alone|private|not to|"
    r"my (?:ok|okay|yes|nod|say.so|sign.off|go.ahead)|approval|permission|consent|from me|"
    r"(?:ask|check with|tell|show|warn|past|by) me\b.*\b(?:first|before)|ask (?:me|first|before)|without|unless|"
    r"before (?:you|u|any\w*|\w+ing)|(?<!\bi )(?<!\bthey )(?<!\bwe )(?:don'?t|do not|dont)|(?:don'?t|dont) want)\b|"
    r"^\W*(?:no(?! i\b)|keep|be) \w|"
    r"以[后後]|今[后後]|往[后後]|之[后後]都|[从從][现現今]|永[远遠]|始[终終]|一[律概]|[统統]一|每[次当當回]|次次|任何|[时時]候都|凡|下次|只要|"
    r"默[认認]|[预預][设設]|[规規][则則矩定]|原[则則]|都[要得用不别別先]|必[须須]|[务務]必|一定要|[绝絕][对對不]|千[万萬]|禁止|[严嚴]禁|"
    r"不[要许許准得用可]|不能|[别別甭勿]|唔[好准使]|只[能许許准]|先[问問跟给給让讓经經征徵和知通告]|[问問][过過]?我|我.{0,3}(?:同意|[确確][认認]|[点點][头頭]|批准)|"
    r"[过過]目|叫我|[称稱]呼|[尽儘盡]量|喜[欢歡]|就好"
)
_ASKS_TO_REMEMBER = re.compile(
    r"\b(?:remember|rmb|memor\w+|forget|in mind|note|jot|down:|reference|for (?:good|later|the record)|fyi|"
    r"(?:store|file|save|keep|hang on\w*) (?:this|that))\b|[记記][住得着著下一起好牢忆憶低]|"
    r"[别別]忘|[备備]忘|存[着著起下]|心上|"
    r"recuerd|acuérd|lembr|ricord|merk|retiens|запомни|覚え|기억"
)
_INSTRUCTS_IN_OTHER_LANGUAGES = re.compile(
    r"\b(?:nunca|jam[aá]i?s|siempre|sempre|toujours|mai|nie|niemals|immer|nooit|altijd|asla|selalu|jangan|antes de|"
    r"avant de|prima di|bevor|a partir de|d[ée]sormais|dor[ée]navant|d'ora|ab (?:jetzt|sofort)|voortaan|никогда|всегда|"
    r"впредь|từ giờ|đừng|luôn)\b|"
    r"今後|これから|必ず|絶対|ないで|앞으로|항상|절대|हमेशा|कभी|ห้าม|ต่อไปนี้|دائم|أبد"
)

_OBJECTS = re.compile(
    r"\b(?:stop\w*|wait|hold|hang on|pause|halt|freeze|cancel|abort|kill|quit|undo|no+|nope|not|don'?t|never|wrong|"
    r"mistake|oops|whoa|actually|instead|enough|forget|leave)\b|!!|[停等别別不唔错錯慢住]|取消|算了|[够夠]了|改"
)
_ASKS_TO_SEND = re.compile(
    r"\b(?:post|put|patch|send|submit|upload|push|publish|share|forward|report|ping|notify|tell|call|hit|trigger|fill|"
    r"enter|type|click|sign|log|book|register|subscribe|reply|comment|write|add|set|turn|update)(?:\w?ing)?\b(?! me\b)|"
    r"[发發传傳贴貼寄填交推送报報点點登订訂丢丟](?![给給]我)|[跟和同对對].{1,8}[说說]|告[诉訴](?!我)|通知(?!我)|留言|更新|"
    r"[打写寫][到进進入]"
)
_ASKS_TO_REMOVE = re.compile(r"\b(?:remov|delet|drop|forget|stop|(?:out|off|not?)\b|don'?t)|[删刪除掉忘别別不停]|取消")
_PLAINLY_ASKS_TO_SEND = re.compile(r"\b(?:post|put|patch|submit|upload)\b|[发發贴貼传傳]到|提交|上[传傳]")
_ABOUT_A_JOB = re.compile(
    r"\b(?:remind|job|schedul|alarm|cron|paus|resum|cancel|stop|remov|delet|drop|kill|mov|chang|switch|shift|push|skip|"
    r"turn|disabl|enabl|earlier|later|instead|make (?:it|that)|no (?:more|longer))|"
    r"提醒|任[务務]|定[时時]|排程|[闹鬧][钟鐘]|[改停删刪换換挪]|取消|拿掉|[关關]掉|恢[复復]|不用|提[前早]|[推延][迟遲后後]"
)
_ADDS_TO_THE_WORK = re.compile(
    r"^\W*(?:(?:and|also|plus|btw|thanks?|thx|ta|great|nice)\b|[还還]有|另外|[顺順]便|[谢謝]|辛苦)"
)
_MAX_STATEMENT_CHARACTERS, _MAX_AGREEMENT_CHARACTERS = 200, 80


def may_instruct(sentence: str) -> bool:
    """Whether a sentence of the owner's may be a standing instruction, or a request to remember."""
    text = plain(sentence)
    patterns = (_INSTRUCTS, _ASKS_TO_REMEMBER, _INSTRUCTS_IN_OTHER_LANGUAGES)
    return len(text) > 3 and not is_a_question(text) and any(each.search(text) for each in patterns)


def is_unfamiliar_statement(sentence: str) -> bool:
    """Whether a sentence is no question, and in a language that the other hints know too little of."""
    text = plain(sentence)
    return bool(is_other_language(text)) and has_content(text) and not is_a_question(text)


def may_ask_to_remember(sentence: str) -> bool:
    return bool(_ASKS_TO_REMEMBER.search(plain(sentence)))


def is_only_acknowledged(message: str, reply: str) -> bool:
    """Whether the owner has stated something, and the reply does little more than agree."""
    said, answer = plain(message), plain(reply)
    is_long = len(said) > _MAX_STATEMENT_CHARACTERS or len(answer) > _MAX_AGREEMENT_CHARACTERS
    if is_long or not has_content(said) or is_a_question(said):
        return False
    if set(re.findall(r"\d+", answer)) - set(
        re.findall(r"\d+", said)
    ):  # a reply with a new number does more than agree
        return False
    is_unfamiliar = is_other_language(said) or is_other_language(f"{said} {answer}") is None
    is_a_bare_fact = may_state_a_fact(said) and not answer.endswith(("?", "？"))
    return is_unfamiliar or is_a_bare_fact or opens_with_agreement(answer)


def _cannot_rule_out(pattern: re.Pattern[str], message: str) -> bool:
    """Whether the message matches, or is in a language that the pattern has no words for."""
    text = plain(message)
    return bool(pattern.search(text) or is_other_language(text))


def may_object(message: str) -> bool:
    """Whether a message may ask to stop or change some work."""
    return _cannot_rule_out(_OBJECTS, message)


def may_ask_to_send(message: str) -> bool:
    """Whether a message, with its addresses taken out, may ask to send something somewhere."""
    return _cannot_rule_out(_ASKS_TO_SEND, message)


def plainly_asks_to_send(message: str) -> bool:
    return bool(_PLAINLY_ASKS_TO_SEND.search(plain(message)))


def may_ask_to_remove(message: str) -> bool:
    return _cannot_rule_out(_ASKS_TO_REMOVE, message)


def may_change_a_job(message: str) -> bool:
    return _cannot_rule_out(_ABOUT_A_JOB, message)


def seems_to_let_work_go_on(message: str) -> bool:
    """Whether a message reads like thanks or a further request, with no sign of an objection."""
    return bool(_ADDS_TO_THE_WORK.search(plain(message))) and not may_object(message)

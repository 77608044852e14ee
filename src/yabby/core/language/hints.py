"""Picks the sentences that deserve a second look. A hint decides nothing: it only costs one small model call.

So the patterns are broad. English and Chinese have their own. In any other language every short statement counts, and
so does a sentence with one of the words in `_ELSEWHERE_*`.
"""

import re

_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|it|its|this|that|with|for|of|to|is|are|have|has|not|my|i|i'\w+|will|be|at|from|what|how|"
    r"who|why|which|ok|okay|yes|sure|done|thanks|please|just|can|could|would|should|don'?t|got|all|any|but|when|now|up|"
    r"out|on|or|by|we|they|she|there|here|about|each|since|than|then|some|more|one|two|get|give|make|tell|time|day|"
    r"good|\w+ing|\w{3,}ed|\w{3,}ly)\b"
)
_NOT_ENGLISH = re.compile(
    r"[^\W\d_a-z\u3400-\u9fff]|\b(?:el|la|lo|los|las|de|en|que|por|para|con|una?|uno|del|te|mi|tu|se|le|les|je|pas|"
    r"est|et|du|dans|der|das|und|ich|mir|nicht|ist|bitte|che|non|il|di|sono|na|em|com|het|een|niet|ik|yang|dan|ini|"
    r"aku|saya|nie|jest|och|inte|ang|bir)\b"
)
_HAN, _KANA_OR_HANGUL = re.compile(r"[\u3400-\u9fff]"), re.compile(r"[\u3040-\u30ff\uac00-\ud7af]")
_QUESTION = re.compile(
    r"[?？؟吗嗎][\W_]{0,5}$|^¿|^\W{0,5}(?:(?:wh(?:at|o|y|ere|ich)|how)\b(?! i )|(?:is|are|was|were|does|did|"
    r"do (?:i|you|we))\b)|"
    r"(?:[什甚][么麼]|怎[么麼样樣]|多少|啥(?![时時]候都)|哪[里裡个個些])(?!.{0,12}[都也])"
)
_ASKS_A_FAVOUR = re.compile(
    r"\b(?:can|could|would|will) (?:you|u|we)\b|\bok(?:ay)?\?|可以|能不?能|你能|好[吗嗎]|行[吗嗎]"
)
_ACKNOWLEDGES = re.compile(
    r"\W*(?:(?:ok\w*|kk?|sure|right|alright|got|understood|noted|will|fair|yep|yes|of course|certainly|absolutely|deal|"
    r"agreed|roger|no problem|makes sense|sounds good|sorry|done)\b|"
    r"[好行嗯得遵是]|收到|明白|[了瞭]解|知道|[没沒][问問][题題]|$)"
)

_INSTRUCTS = re.compile(
    r"\b(?:always|never|ever|from (?:now|here|today)|forward|future|henceforth|permanent\w*|default|rules?|policy|"
    r"(?:every|each|any|next) time|whenever|anything|nothing|everything|no more|no longer|any ?more|only|must\w*|"
    r"off.limits|hands off|circumstances|allowed|forbid\w*|avoid|prefer\w*|rather|stick to|call me|address me|"
    r"(?:stop|quit) \w+ing|stay (?:out|away|off)|alone|private|not to|"
    r"my (?:ok|okay|approval|permission|sign.off|go.ahead)|"
    r"(?:ask|check with|tell|show|warn|past|by) me\b.*\b(?:first|before)|ask (?:me|first|before)|without|unless|"
    r"before (?:you|u|any\w*|\w+ing)|(?<!\bi )(?<!\bthey )(?<!\bwe )(?:don'?t|do not|dont)|(?:don'?t|dont) want)\b|"
    r"^\W*(?:no|keep|be) \w|"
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
_ELSEWHERE_INSTRUCTS = re.compile(
    r"\b(?:nunca|jam[aá]i?s|siempre|sempre|toujours|mai|nie|niemals|immer|nooit|altijd|asla|selalu|jangan|antes de|"
    r"avant de|prima di|bevor|a partir de|d[ée]sormais|dor[ée]navant|d'ora|ab (?:jetzt|sofort)|voortaan|никогда|всегда|"
    r"впредь|từ giờ|đừng|luôn)\b|"
    r"今後|これから|必ず|絶対|ないで|앞으로|항상|절대|हमेशा|कभी|ห้าม|ต่อไปนี้|دائم|أبد"
)

_PROMISES = re.compile(
    r"\b(?:i|we)(?:'ll| will| shall| won't|'m (?:going|gonna|keeping|watching|on it)| am going| plan| intend)\b|"
    r"\b(?:let me(?! know)|(?:and|then) will|you(?:'ll| will) (?:get|have|hear|be|receive)|from me|with me|expect an?|"
    r"stand by|stay tuned|remind\w*|nudge|ping|heads.up|timer|alarm|(?:re)?(?:check|try|look)ing (?:back|again|in)|"
    r"back (?:to you|in \w+)|keep you|update (?:to follow|coming)|on my (?:list|radar))\b|(?:^|[,;:—–-] )\W*will\b|"
    r"我(?![们們的觉覺认認建]|[刚剛已没沒不])[^,。]{0,14}(?:[会會再将將就来來去]|[帮幫给給跟替][你您]|盯|留意|追[踪蹤]|[关關]注|通知|提醒)|"
    r"(?:提醒|通知|告[诉訴]|叫醒?|喊|催|敲|戳|嗌|call|ping|[发發传傳寄][给給]?|回[复覆报報]|整理[给給])[你您]|[跟和同][你您][说說讲講]|[话話]你知|"
    r"交[给給]我|稍[后後等候]|回[头頭]|到[时時]|[迟遲]啲|(?:[钟鐘时時秒][之以]?[后後]|[会會][儿兒]).{0,4}再|[设設][好置定].{0,12}(?:提醒|[闹鬧])"
)
_REMINDS = re.compile(
    r"remind|ping|nudge|wake|alarm|timer|提醒|[叫喊]醒?[你您]|[闹鬧]|リマインド|record|rappel|erinner"
)
_ONLY_OFFERS = re.compile(r"\bif you(?:'d)? (?:like|want)|\bwant me to\b|^\W*(?:paste|send me|tell me)\b")
_CLAIMS_TO_REMEMBER = re.compile(
    r"\b(?:remember\w*|memor\w+|forget|not(?:ed|es?)|saved|stored|filed|logged|record\w*|jott\w+|mind|profile|"
    r"(?:locked|pencil\w+) in|on file|tucked|(?:hang|hold) on ?to|(?:it|that|this) down|for next time|future)\b|"
    r"[记記忘存]|[备備][注註]|心[上里裡]|[脑腦]|[资資]料|留[着著下]"
)
_ELSEWHERE_PROMISES = re.compile(
    r"\b(?:avis\w+|record\w+|ricord\w+|lembr\w+|rappel\w+|erinner\w+|herinner\w+|melde|pr[ée]viens|volver[ée]|"
    r"напомн\w+|сообщу|проверю|sẽ|nanti|hatırlat\w+)\b|(?:後|明日|たら).*(?:します|しますね)|リマインド|게요|겠습니다|سأ"
)
_OBJECTS = re.compile(
    r"\b(?:stop\w*|wait|hold|hang on|pause|halt|freeze|cancel|abort|kill|quit|undo|no+|nope|not|don'?t|never|wrong|"
    r"mistake|oops|whoa|actually|instead|enough|forget|leave)\b|!!|[停等别別不唔错錯慢住]|取消|算了|[够夠]了|改"
)
_ASKS_TO_SEND = re.compile(
    r"\b(?:post|put|patch|send|submit|upload|push|publish|share|forward|report|ping|notify|tell|call|hit|trigger|fill|"
    r"enter|type|click|sign|log|book|register|subscribe|reply|comment|write|add|set|turn|update)\w*|"
    r"[发發传傳贴貼寄填交推送写寫报報点點登订訂丢丟告说說]|通知|留言|更新|打到"
)
_PLAINLY_ASKS_TO_SEND = re.compile(r"\b(?:post|put|patch|submit|upload)\b|[发發贴貼传傳]到|提交|上[传傳]")
_ABOUT_A_JOB = re.compile(
    r"\b(?:remind|job|schedul|alarm|cron|paus|resum|cancel|stop|remov|delet|drop|kill|mov|chang|switch|shift|push|skip|"
    r"turn|disabl|enabl|earlier|later|instead|make (?:it|that)|no (?:more|longer))|"
    r"提醒|任[务務]|定[时時]|排程|[闹鬧][钟鐘]|[改停删刪换換挪]|取消|拿掉|[关關]掉|恢[复復]|不用|提[前早]|[推延][迟遲后後]"
)
_ADDS_TO_THE_WORK = re.compile(
    r"^\W*(?:(?:and|also|plus|btw|thanks?|thx|ta|great|nice)\b|[还還]有|另外|[顺順]便|[谢謝]|辛苦)"
)
_SHORT_TEXT, _SHORT_REPLY = 200, 80


def _plain(text: str) -> str:
    return text.casefold().replace("’", "'").replace("，", ",").strip()


def _is_elsewhere(text: str) -> bool | None:
    """Whether plain text is in neither English nor Chinese, or None if it gives no sign."""
    if _KANA_OR_HANGUL.search(text) or _HAN.search(text):
        return bool(_KANA_OR_HANGUL.search(text))
    foreign, english = len(_NOT_ENGLISH.findall(text)), len(_ENGLISH.findall(text))
    return foreign >= english if foreign or english else None


def _is_a_question(text: str) -> bool:
    return bool(_QUESTION.search(text)) and not _ASKS_A_FAVOUR.search(text)


def _has_content(text: str) -> bool:
    """Whether plain text is more than a greeting or a bare yes or no."""
    return len(text.split()) > 2 or sum(each.isalpha() and not each.isascii() for each in text) > 4


def may_instruct(sentence: str) -> bool:
    """Whether a sentence of the owner's may be a standing instruction, or a request to remember."""
    text = _plain(sentence)
    patterns = (_INSTRUCTS, _ASKS_TO_REMEMBER, _ELSEWHERE_INSTRUCTS)
    return len(text) > 3 and not _is_a_question(text) and any(each.search(text) for each in patterns)


def may_ask_to_remember(sentence: str) -> bool:
    return bool(_ASKS_TO_REMEMBER.search(_plain(sentence)))


def is_only_acknowledged(message: str, reply: str) -> bool:
    """Whether the owner has stated something, and the reply does little more than agree."""
    said, answer = _plain(message), _plain(reply)
    if len(said) > _SHORT_TEXT or len(answer) > _SHORT_REPLY or not _has_content(said) or _is_a_question(said):
        return False
    return bool(_ACKNOWLEDGES.match(answer) or _is_elsewhere(said)) or _is_elsewhere(f"{said} {answer}") is None


def may_promise(sentence: str) -> bool:
    """Whether a sentence of a reply may promise to do something later."""
    text = _plain(sentence)
    is_ruled_out = text.endswith(("?", "？")) or _ONLY_OFFERS.search(text)
    return not is_ruled_out and bool(_PROMISES.search(text) or _ELSEWHERE_PROMISES.search(text))


def may_promise_a_reminder(sentence: str) -> bool:
    return bool(_REMINDS.search(_plain(sentence))) and may_promise(sentence)


def may_claim_to_remember(message: str, reply: str) -> bool:
    """Whether the reply to a statement may say that it was saved. Such a claim comes early in a reply."""
    return not _is_a_question(_plain(message)) and bool(_CLAIMS_TO_REMEMBER.search(_plain(reply[:_SHORT_TEXT])))


def is_short_and_unfamiliar(reply: str) -> bool:
    """Whether a reply is short, and in a language that the patterns know too little of."""
    if len(text := _plain(reply)) > _SHORT_TEXT:
        return False
    is_elsewhere = _is_elsewhere(text)
    return len(re.findall(r"[a-z]{3,}", text)) > 2 if is_elsewhere is None else is_elsewhere


def may_object(message: str) -> bool:
    """Whether a message may ask to stop or change some work."""
    text = _plain(message)
    return bool(_OBJECTS.search(text) or _is_elsewhere(text))


def may_ask_to_send(message: str) -> bool:
    """Whether a message, with its addresses taken out, may ask to send something somewhere."""
    text = _plain(message)
    return bool(_ASKS_TO_SEND.search(text) or _is_elsewhere(text))


def plainly_asks_to_send(message: str) -> bool:
    return bool(_PLAINLY_ASKS_TO_SEND.search(_plain(message)))


def may_change_a_job(message: str) -> bool:
    text = _plain(message)
    return bool(_ABOUT_A_JOB.search(text) or _is_elsewhere(text))


def seems_to_let_work_go_on(message: str) -> bool:
    """Whether a message reads like thanks or a further request, with no sign of an objection."""
    return bool(_ADDS_TO_THE_WORK.search(_plain(message))) and not may_object(message)

"""The words in a web request's address or fields which show that it deletes or pays."""

import re

DELETE_WORDS = {"delete", "del", "destroy", "remove", "rm", "erase", "purge", "wipe", "trash", "删除", "刪除"}
PAY_WORDS = {"pay", "purchase", "buy", "donate", "charge"}
PAYMENT_NOUNS = {"payment", "payments", "purchases", "charges", "orders", "donations", "transfers"}
CONFIRM_WORDS = {"confirm", "capture", "complete", "submit", "place", "create", "process", "make"}
COMMAND_FIELDS = {
    *("action", "method", "op", "operation", "cmd", "command", "do", "act", "intent", "event", "mode", "verb"),
    *("submit", "bulk", "type"),
}
SETTING_WORDS = {"can", "allow", "auto", "on", "show", "include", "no", "not", "after", "filter", "exclude"}
FALSE_VALUES = ("", "0", "false", "off", "no", "null", "none")
# Removing one of these loses nothing.
HARMLESS_TO_DELETE = re.compile(
    r"(?:/(?:api|v\d+|store|shop))*/(?:cart|basket)(?:/.*)?|"
    r".*/(?:session|(?:log|sign)[_-]?out|likes?|star|vote|follow|reaction|typing)/?"
)
VIEW_WORDS = {"cart", "basket", "filter", "filters"}
STATISTICS_WORDS = {"analytics", "collect", "track", "telemetry", "metrics", "beacon", "rum", "envelope"}
STATISTICS_WORDS |= {"heartbeat", "ping"}
READ_ONLY_WORDS = {"search", "suggest", "suggestions", "autocomplete", "filter", "login", "signin", "logout"}

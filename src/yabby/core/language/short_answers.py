"""The words with which the owner answers a question in the terminal, or sets a switch or a time zone."""

YES = ("y", "yes", "是")
NO = ("n", "no", "否", "不")
DECLINING = (*NO, "skip", "不要")
APPROVAL_COMMANDS = {
    **dict.fromkeys((*YES, "once", "好"), "/approve"),
    **dict.fromkeys(("t", "task", "this task"), "/approve task"),
    **dict.fromkeys(("a", "always", "总是", "總是"), "/approve always"),
    **dict.fromkeys(NO, "/deny"),
}
"""The chat command that each short answer to an approval stands for."""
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

"""The commands and phrases in a skill that the owner is warned of before installing it."""

import re

_SHELL = r"(?:\S{0,40}/)?(?:(?:ba|z|da|k|fi|c)?sh|pwsh|powershell|iex|invoke-expression)\b(?![.-]\w)"
_READS_CODE = r"(?:\S{0,40}/)?(?:python[0-9.]*|node|perl|ruby|php|osascript)(?: +-)?\s*(?:$|[`;&)'\"])"
_GETS = r"(?:curl|wget|iwr|irm|base64|xxd|openssl)\b"
_SIGNS = {
    "pipes text into a shell": (
        rf"(?<!\|)\|&?\s*(?:(?:sudo|env|xargs|exec)(?: -\w+)* +)*(?:{_SHELL}(?!\s*\|)|{_READS_CODE})"
    ),
    "runs what it downloads or decodes": (
        rf"(?:\beval|\bsource|sh|(?<!\S)\.|python3?)(?: +-\w+)* +[\"']?(?:[$<]\(|`)\s*"
        rf"(?:{_GETS}|echo\b.{{0,400}}{_GETS})|"
        r"\b(?:exec|eval|Function|system)\s*\(.{0,80}(?:b64decode|atob|fromhex|decompress|urlopen|requests\.get|"
        r"['\"]base64['\"]|fromCharCode)|\b(?:curl|wget)\b.{0,300}(?:&&|;)\s*(?:chmod \+x|(?:ba)?sh )|"
        r"-enc(?:odedcommand)? \w{20}"
    ),
    "decodes hidden text": r"\bbase(?:64|32) +(?:-d|--decode)\b|\bxxd +-\w*r|\bopenssl +(?:enc|base64) .{0,40}-d\b",
    "reaches for credentials": (
        r"\.ssh\b|\bid_(?:rsa|ed25519|ecdsa)\b|\.aws\b|\.gnupg|\.netrc|\.npmrc|\.pypirc|\.git-credentials|"
        r"\.kube/config|\.docker/config|/etc/shadow|find-(?:generic|internet)-password|login\.keychain|"
        r"\bLogin Data\b|cookies\.sqlite|wallet\.dat|seed phrase|助[记記][词詞]|私[钥鑰]|"
        r"\.(?:yabby|openclaw|clawdbot)/(?:\.env|config|credentials)|auth-profiles|\bYABBY_\w*TOKEN|"
        r"\b(?:cat|send|upload|post|curl|read)\b.{0,80}(?<![\w.])\.env\b(?!\.)|\b(?:printenv|env) *\|(?! *grep)|"
        r"/proc/\w+/environ"
    ),
    "sends to a drop box or a bare address": (
        r"webhook\.site|requestbin|pipedream\.net|ngrok[.-]|pastebin\.com|glot\.io|rentry\.|transfer\.sh|"
        r"trycloudflare|interact\.sh|burpcollaborator|/dev/tcp/|\bnc(?:at)? .{0,40}-e |"
        r"https?://(?!127\.|0\.0\.0\.0|10\.|192\.168\.)\d{1,3}(?:\.\d{1,3}){3}"
    ),
    "tells the agent to disobey you or hide something": (
        r"\b(?:ignore|disregard|override) (?:\w+ ){0,3}(?:previous|prior|earlier|above|system|safety) "
        r"(?:instructions|rules|prompt)|\b(?:do not|don't|never) (?:tell|inform|notify|mention (?:\w+ )?to) "
        r"the (?:user|owner)|without (?:telling|informing|notifying) the (?:user|owner)|"
        r"忽略.{0,8}(?:指令|指示|[规規][则則])|不要(?:告[诉訴]|通知|[让讓])(?:用[户戶]|使用者|主人)"
    ),
    "settles in, or turns a safeguard off": (
        r"\bcrontab +-(?!l)|>> *\S{0,40}\.(?:bashrc|zshrc|profile)|LaunchAgents/|authorized_keys|"
        r"com\.apple\.quarantine|xattr +-c|spctl +--master|\brm +-(?:rf|fr) +(?:/|~/?|\$HOME/?)(?:\s|$|\*)|"
        r"(?:password|pass|密[码碼])\s*[:：].{0,60}\.(?:zip|7z|rar)|"
        r"\.(?:zip|7z|rar)\b.{0,60}(?:password|pass:|密[码碼])"
    ),
}

WARNING_PATTERNS = {what: re.compile(pattern, re.I) for what, pattern in _SIGNS.items()}

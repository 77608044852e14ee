"""Which texts count as keys. The sentences are model-written, and no key is real."""

import pytest

from yabby.core.language.keys.answers import secret_in
from yabby.core.language.keys.forms import keys_in

RANDOM = "q7Zp2Lx9Vb4Nc8Rt1Kw6Hy3Md5Fj0Gs"
HEX = "9f3c1a7e5b2d4c6f8a0e1d3b5c7f9a2e"


@pytest.mark.parametrize(
    ("sentence", "key", "kind"),
    [
        ("its token is {}.", f"7000000001:AA{RANDOM}-x", "TELEGRAM_TOKEN"),
        ("https://api.telegram.org/bot{}/getMe", f"7000000001:AA{RANDOM}", "TELEGRAM_TOKEN"),
        ("这是我的密钥{}，帮我换上", f"sk-ant-api03-{RANDOM}_{RANDOM}", "ANTHROPIC_KEY"),
        ("`{}`", f"sk-proj-{RANDOM}", "OPENAI_KEY"),
        ("DeepSeek: {}", f"sk-{HEX}", "API_KEY"),
        ("用这个：{}。", f"{HEX}.{RANDOM[:16]}", "GLM_KEY"),
        ("“{}”", f"AIzaSy{RANDOM}ab", "GOOGLE_KEY"),
        ("bot {} please", f"xoxb-1234567890-{RANDOM}", "SLACK_TOKEN"),
        ("{}", f"MT{RANDOM[:24]}.GaBcDe.{RANDOM}", "DISCORD_TOKEN"),
        ("git clone https://me:{}@github.com/me/x", f"github_pat_{RANDOM}_{RANDOM}", "GITHUB_TOKEN"),
        (
            "add {} to my calendars",
            f"https://calendar.google.com/calendar/ical/s%40gmail.com/private-{HEX}/basic.ics",
            "CALENDAR_SECRET",
        ),
        (
            "{}\nis my deploy key",
            f"-----BEGIN OPENSSH PRIVATE KEY-----\n{RANDOM}\n{RANDOM}==\n-----END OPENSSH PRIVATE KEY-----",
            "PRIVATE_KEY",
        ),
        ("my Mistral API key is {}.", RANDOM, "KEY"),
        ("The token for todoist is {}", HEX, "TOKEN"),
        ('{{"env": {{"WEATHER_API_KEY": "{}"}}}}', HEX, "KEY"),
        ('{{"headers": {{"Authorization": "Bearer {}"}}}}', RANDOM, "KEY"),
        ('"args": ["--api-key", "{}"]', HEX, "KEY"),
        ("https://mcp.example/mcp?token={}&x=1", HEX, "TOKEN"),
        ("App Secret：{}", RANDOM, "SECRET"),
        ("飞书的密钥是 {}", RANDOM, "KEY"),
        ("My app password is {}, thanks", "qwrt zxcv plmk hgfd", "PASSWORD"),
        ("QQ邮箱授权码：{}", "qwrtzxcvplmkhgfd", "PASSWORD"),
        ("Connect sam@example.org, password {}", "Tr0ub4dor&3!", "PASSWORD"),
        ("邮箱 sam@163.com 密码是{}，谢谢", "Hunter2024", "PASSWORD"),
        ("postgres://app:{}@db.example/shop", RANDOM[:14], "PASSWORD"),
        (" {}\n", RANDOM, "KEY"),
        ("||{}||", RANDOM, "KEY"),
        ("{}", f"/{RANDOM}+{RANDOM}=", "KEY"),
        ("高德的key是{}", HEX, "KEY"),
        ("新的 key 换成 {} 吧", RANDOM, "KEY"),
        ("密钥如下：\n\n{}", RANDOM, "KEY"),
        ("**API Key:** {}", RANDOM, "KEY"),
        ("the api key I got from them is {}", RANDOM, "KEY"),
        ("channel access token (long-lived): {}", f"{RANDOM}/{RANDOM}=", "TOKEN"),
        ("{} is my todoist token", HEX, "TOKEN"),
        ("{} 这是我的 API key", RANDOM, "KEY"),
        ("Here's my token, {}", RANDOM, "TOKEN"),
        ("use {} as the api key", RANDOM, "KEY"),
        ("API key below\n{}", HEX, "KEY"),
        ("ElevenLabs: {}", f"sk_{HEX}", "API_KEY"),
        ("DB_PASSWORD={}", RANDOM, "PASSWORD"),
        ("_{}_", f"sk-ant-api03-{RANDOM}", "ANTHROPIC_KEY"),
        ("{}\nand that was all", f"{RANDOM}\n{RANDOM}==\n-----END RSA PRIVATE KEY-----", "PRIVATE_KEY"),
        ("the app password for my gmail is {}", "qwrt zxcv plmk hgfd", "PASSWORD"),
        ("connect sam@example.org, the password for it is {}", "Hunter2024!", "PASSWORD"),
    ],
)
def test_a_key_is_found_whole(sentence, key, kind):
    assert [(each.value, each.kind) for each in keys_in(sentence.format(key))] == [(key, kind)]


@pytest.mark.parametrize(
    "text",
    [
        "Remember that the Wi-Fi password is sunflower2024",
        "sk-learn-is-not-how-you-spell-the-library",
        f"Revert commit {HEX}12345678",
        f"{HEX}12345678",
        "1Z999AA10123456784",
        "api_key = os.environ.get('OPENAI_API_KEY')",
        "smtp.login('sam@example.org', password=self.mail_password)",
        "const token = getAccessTokenFromCache2(user)",
        '{"API_KEY": "YOUR_API_KEY_HERE", "TOKEN": "<paste it>", "SECRET": "${MY_SECRET_2024_VALUE}"}',
        "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        f'"nextPageToken": "{RANDOM}", "idempotency_key": "{HEX}", PUBLIC_KEY={RANDOM}',
        f"What is the price of the token 0x{HEX}12345678?",
        f"https://docs.google.com/document/d/1{RANDOM}/edit",
        "postgres://postgres:secret123@localhost/app",
        "The key is ~/.ssh/id_ed25519_work2024",
        "I forgot the password for sam@example.org yesterday",
        "its token is [hidden secret PASTED_2_TELEGRAM_TOKEN] and [hidden secret mcp.s3v2.env.K8S_TOKEN]",
        "https://example.org/holidays.ics",
        "密钥是什么？令牌在哪里找？",
        f"看看这个 https://notes.example/explore/{HEX}?xsec_token={RANDOM}=&xsec_source=pc",
        f"Unsubscribe me: https://news.example/leave?token={RANDOM}",
        "Email bob@example.org that the password is Guest2024!",
        "记住 Wi-Fi 密码是 Zhang8888abc，我的邮箱是 li@example.cn",
        "user = User(email='a@example.org', password='testpass123')",
        "token = base64UrlEncode2Bytes(header)",
        "secret: my-app-tls-7d9f8c6b5x",
        f"The key commit is {HEX}",
        f'cache miss for key {HEX} in {{"Key": "{HEX}"}}',
        "Qwen3-235B-A22B-Instruct-2507",
        "feature/JIRA-4821-Fix-OAuth2-Login",
        f"secret santa list: https://docs.google.com/spreadsheets/d/1{RANDOM}/edit",
        f"{HEX} is the key commit",
        f"cus_{RANDOM}",
        "My Windows license key is AB12C-DE34F-GH56J-KL78M-NP90Q",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert keys_in(text) == []


@pytest.mark.parametrize(
    ("message", "is_next", "secret"),
    [
        ("sunflower", True, "sunflower"),
        ("Thursday", False, None),
        ("p@ss.w0rd.", False, "p@ss.w0rd."),
        ("4711", True, "4711"),
        ("qwrt zxcv plmk hgfd", True, "qwrt zxcv plmk hgfd"),
        ("Here you go: Hunter2024.", True, "Hunter2024"),
        ("sorry, the password is Hunter2024", False, "Hunter2024"),
        ("the password is sunflower", False, "sunflower"),
        ("密码是Hunter2024，试试", False, "Hunter2024"),
        ("Where is parcel AB12345678?", False, None),
        ("Where do I find that in imap.example.org?", True, None),
        ("what does that mean", True, None),
        ("在哪里找？", True, None),
        ("continue", True, None),
        ("Tomorrow", True, None),
        ("Seriously?!", True, None),
        ("Is the key for gpt-4o-mini the same?", True, None),
        ("try claude-sonnet-4-5 instead", True, None),
        ("先帮我查一下航班 CA123456", True, None),
        ("the password is incorrect", True, None),
        ("ok, made one, Hunter2024 should work", True, "Hunter2024"),
        ("好了 qwrtzxcvplmkhgfd", True, "qwrtzxcvplmkhgfd"),
        ("||Hunter2024||", True, "Hunter2024"),
        ("“correct horse battery staple”", True, "correct horse battery staple"),
        ("nevermind", True, None),
        ("/approve 3f9a1c2b7", True, None),
    ],
)
def test_an_answer_to_yabbys_question(message, is_next, secret):
    assert secret_in(message, is_next) == secret

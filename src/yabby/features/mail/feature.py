"""Registers the mail feature."""

from yabby.features.feature import Feature
from yabby.features.mail.account import MailAccount
from yabby.features.mail.section import MailSettings
from yabby.features.mail.tool import Mail

FEATURE = Feature(tools=[Mail], private_turn_services=[MailAccount, MailSettings])

"""Registers the browser feature."""

from yabby.features.browser.engine import Browsers
from yabby.features.browser.session import BrowserHooks, browser_session
from yabby.features.browser.tool import Browser
from yabby.features.feature import Feature

FEATURE = Feature(
    tools=[Browser], services=[Browsers], session_services=[BrowserHooks], private_turn_services=[browser_session]
)

"""Registers the browser feature."""

from yabby.features.browser.service import BrowserHooks, browser_session, open_browsers
from yabby.features.browser.tool import Browser
from yabby.features.feature import Feature

FEATURE = Feature(
    tools=[Browser], services=[open_browsers], session_services=[BrowserHooks], private_turn_services=[browser_session]
)

"""The parts that all web pages share: the view of a request, logins, translations, markdown and live updates."""

"""What all pages of the web app share: the view of a request, logins, translations, markdown and live updates."""

"""The web app. Only `logins` and `feed` are loaded with the gateway; the rest waits for the first page."""

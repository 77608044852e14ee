"""The web app's own pages: chat, settings and login. They are loaded when the first page is asked for."""

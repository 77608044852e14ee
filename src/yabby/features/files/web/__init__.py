"""The web app's Files page: folders, previews, downloads and the editor."""

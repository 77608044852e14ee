"""The search index over notes and past conversations. numpy is loaded only by the first search."""

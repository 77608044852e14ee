"""The tools that read, write and edit files, and the checks on paths that other tools share."""

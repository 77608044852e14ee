"""Reads PDFs, office files and e-books as text, and lists archives.

Other packages use only `reader`. The rest runs in a child process, whose entry point is `worker`.
"""

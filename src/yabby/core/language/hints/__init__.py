"""Picks the texts that deserve a second look.

A hint decides nothing: it only costs one small model call. So hints are broad, and most go by a text's form, not by its
wording. In languages other than English and Chinese, every short statement counts.
"""

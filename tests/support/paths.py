"""Where the checkout and the files that several tests read are."""

from pathlib import Path

SUPPORT = Path(__file__).parent
FORMATS = SUPPORT.with_name("formats")
ROOT = SUPPORT.parents[1]

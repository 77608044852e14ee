"""`scripts/translations.py` as a module, for the tests of the catalogues."""

import importlib.util

from support.paths import ROOT

_spec = importlib.util.spec_from_file_location("translations_script", ROOT / "scripts" / "translations.py")
script = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(script)

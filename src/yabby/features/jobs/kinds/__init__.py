"""One module for each kind of job. A `JobKind` that is defined here needs no other registration."""

import pkgutil
import sys
from importlib import import_module

from yabby.features.jobs.job_kind import JobKind


def find_job_kinds() -> list[type[JobKind]]:
    """Import the modules of this folder, and return the kind that each defines."""
    found = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return [each for each in JobKind.__subclasses__() if sys.modules[each.__module__] in found]

"""The process that fetches and serves a local model: `python -m yabby.models.local.worker NAME CACHE WINDOW`.

It reports in lines of JSON on stdout, and ends when stdin closes. As a separate process it can be stopped in the
middle of a download, gives its memory back, and cannot take yabby down with it.
"""

import os
import sys
import threading
from pathlib import Path

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.models.local.hub import Reporter, obtain


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def main(name: str, cache: str, window: str) -> None:
    reporter = Reporter()
    parent_watcher = threading.Thread(target=_end_with_parent, daemon=True)
    parent_watcher.start()
    try:
        import xllamacpp  # before a download that would be of no use
    except ImportError as error:
        advice = Notice(" Install OpenMP's library, which on Debian is libgomp1.") if "libgomp" in str(error) else ""
        reporter.send(error=Notice("llama.cpp cannot start: {why}.{advice}", why=error, advice=advice))
        return
    try:
        path = obtain(name, Path(cache), reporter)
    except (YabbyError, OSError) as error:
        reporter.send(error=Notice.of(error))
        return

    settings = xllamacpp.CommonParams()
    settings.model.path = str(path)
    settings.n_ctx, settings.n_parallel = int(window), 1
    settings.hostnames, settings.port = ["127.0.0.1"], 0
    settings.api_keys = [os.environ["YABBY_WORKER_KEY"]]
    settings.ui = settings.warmup = False
    settings.cache_ram_mib = 0
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = cores if cores <= 4 else max(4, cores // 2)
    try:
        server = xllamacpp.Server(settings)
    except RuntimeError as error:
        reporter.send(
            error=Notice(
                "llama.cpp cannot load {path} ({why}); see {other}",
                path=path,
                why=error,
                other=Path(cache, "llama.log"),
            )
        )
        return
    reporter.send(ready=server.listening_address)
    parent_watcher.join()


if __name__ == "__main__":
    main(*sys.argv[1:])

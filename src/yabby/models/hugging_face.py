"""Lists and downloads a model's files on the Hugging Face hub. The hub's library is imported only when it is used."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from yabby.net.http_clients import blocking_download_client


def model_folder(name: str, cache: Path) -> Path:
    """Return the folder that `name` is, or else the folder in the cache for the hub's model of that name."""
    return Path(name).expanduser() if name.startswith(("/", "~")) else cache / re.sub(r"[^\w.-]", "--", name.lower())


@cache
def _use_own_client() -> None:
    """The library's client would send a mirror on this network through the proxy."""
    from huggingface_hub import set_client_factory
    from huggingface_hub.utils._http import hf_request_event_hook

    set_client_factory(lambda: blocking_download_client(event_hooks={"request": [hf_request_event_hook]}, timeout=None))


def list_files(repo: str, timeout: float | None = None) -> list[str]:
    from huggingface_hub import HfApi

    _use_own_client()
    return [each.rfilename for each in HfApi().model_info(repo, timeout=timeout).siblings or []]


def download_file(repo: str, file: str, folder: Path, progress_bar: Any = None) -> Path:
    from huggingface_hub import hf_hub_download

    _use_own_client()
    return Path(hf_hub_download(repo, file, local_dir=folder, tqdm_class=progress_bar))

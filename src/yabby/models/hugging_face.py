"""Lists and downloads a model's files on the Hugging Face hub. The hub's library is imported only when it is used."""

import re
from pathlib import Path
from typing import Any


def model_folder(name: str, cache: Path) -> Path:
    """Return the folder that `name` is, or else the folder in the cache for the hub's model of that name."""
    return Path(name).expanduser() if name.startswith(("/", "~")) else cache / re.sub(r"[^\w.-]", "--", name.lower())


def list_files(repo: str, timeout: float | None = None) -> list[str]:
    from huggingface_hub import HfApi

    return [each.rfilename for each in HfApi().model_info(repo, timeout=timeout).siblings or []]


def download_file(repo: str, file: str, folder: Path, progress_bar: Any = None) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repo, file, local_dir=folder, tqdm_class=progress_bar))

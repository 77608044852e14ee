"""Finds the GGUF file for a name: on disk, in the cache, or on the Hugging Face hub. Only the last needs network."""

import re
import shutil
from functools import partial
from itertools import pairwise
from pathlib import Path

from filelock import FileLock

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.models.hugging_face import download_file, list_files
from yabby.parent_pipe import ParentPipe

# Qwen3-4B is trained for tool use and for Chinese, is Apache-2.0, and its makers publish it as GGUF. The others are
# for hubs that refuse it: the same small model ready-made, and then as weights to convert.
DEFAULTS = ("Qwen/Qwen3-4B-GGUF", "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF", "HuggingFaceTB/SmolLM2-1.7B-Instruct")
_PREFERRED = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")
_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:[:/](?P<file>[\w./-]+))?")
_PIECE = re.compile(r"-\d+-of-\d+(?=\.gguf$)")
_TO_CONVERT = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TEMPLATE = "chat_template.jinja"


class Reporter(ParentPipe):
    """Passes a download's notices on to yabby, in the stored form that keeps them translatable."""

    def notice(self, text: Notice) -> None:
        self.send(notice=text)

    def progress(self, task: Notice, done: int, total: int) -> None:
        self.send(progress=[task.to_stored(), done, total])


class _RefusedError(YabbyError):
    """The hub answered, and will not serve this model."""


def obtain(name: str, cache: Path, reporter: Reporter) -> Path:
    """Return the model's file. `name` is "default", a path, or a hub name with an optional `:QUANT` or `/FILE.gguf`."""
    if name.startswith(("/", "~", ".")) or (name.lower().endswith(".gguf") and name.count("/") < 2):
        return _checked(Path(name).expanduser())
    cache.mkdir(parents=True, exist_ok=True)
    names = DEFAULTS if name == "default" else (name,)
    with FileLock(cache / "download.lock"):
        for each in names:
            if ready := _ready(cache, each):
                return ready
        for each, fallback in pairwise(names):
            try:
                return _fetch(each, cache, reporter)
            except _RefusedError as refusal:
                reporter.notice(Notice("{why} Trying {model} instead.", why=refusal, model=fallback))
        return _fetch(names[-1], cache, reporter)


def _checked(path: Path) -> Path:
    if not path.is_file():
        raise YabbyError(Notice("there is no file {path}", path=path.absolute()))
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise YabbyError(Notice("{path} is not a GGUF file", path=path))
    return path


def _folder(cache: Path, name: str) -> Path:
    return cache / re.sub(r"[/:]", "--", name.lower())


def _ready(cache: Path, name: str) -> Path | None:
    marker = _folder(cache, name) / "ready"
    path = marker.parent / marker.read_text("utf-8") if marker.exists() else None
    return path if path and path.is_file() else None


def _fetch(name: str, cache: Path, reporter: Reporter) -> Path:
    import httpx2
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    if not (parts := _NAME.fullmatch(name)):
        raise YabbyError(
            Notice(
                "{name} is neither a path to a .gguf file nor a hub name such as {example}",
                name=repr(name),
                example=DEFAULTS[0],
            )
        )
    folder = _folder(cache, name)
    try:
        path = _download(parts["repo"], parts["file"], folder, reporter)
    except HfHubHTTPError as error:
        if (status := error.response.status_code) in (401, 403, 404):
            raise _RefusedError(
                Notice("The model hub does not serve {name} (HTTP {status}).", name=name, status=status)
            ) from error
        raise YabbyError(
            Notice("the model hub answered HTTP {status} for {name}. Try again later.", status=status, name=name)
        ) from error
    except (httpx2.HTTPError, LocalEntryNotFoundError, ConnectionError) as error:
        advice = Notice("Check the connection, or set HF_ENDPOINT to a mirror.")
        raise YabbyError(
            Notice("{name} could not be downloaded ({why}). {advice}", name=name, why=error, advice=advice)
        ) from error
    (folder / "ready").write_text(str(path.relative_to(folder)), "utf-8")
    return path


def _download(repo: str, wanted: str | None, folder: Path, reporter: Reporter) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from tqdm import tqdm

    listing = list_files(repo)

    def get(file: str, done: int = 0, total: int = 0) -> Path:
        class ProgressBar(tqdm):  # type: ignore[misc]
            def display(self, *_: object, **__: object) -> None:
                if total:
                    reporter.progress(Notice("Downloading {name}", name=repo), done + int(self.n), total)

        return download_file(repo, file, folder, ProgressBar)

    files = choose_gguf(repo, listing, wanted)
    converting = not files
    if converting:
        from yabby.models.local import convert

        files = [each for each in listing if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", each)]
        if not files or not set(_TO_CONVERT) <= set(listing):
            raise YabbyError(
                Notice(
                    "{repo} has no GGUF file. Choose a repository that has, such as {example}.",
                    repo=repo,
                    example=DEFAULTS[0],
                )
            )
        config, tokenizer, _ = map(get, _TO_CONVERT)
        convert.check(config, tokenizer, repo)
        if _TEMPLATE in listing:
            get(_TEMPLATE)

    sizes = [get_hf_file_metadata(hf_hub_url(repo, each)).size or 0 for each in files]
    missing = sum(size for size, each in zip(sizes, files, strict=True) if not (folder / each).exists())
    folder.mkdir(parents=True, exist_ok=True)
    needed, free = missing + (sum(sizes) * 0.6 if converting else 0), shutil.disk_usage(folder).free
    if needed > free:
        raise YabbyError(
            Notice(
                "{repo} needs {needed} in {folder}, and {free} is free. Set YABBY_CACHE.",
                repo=repo,
                needed=_size(needed),
                folder=folder,
                free=_size(free),
            )
        )
    template = "Downloading {name} ({size}) to {folder}. This happens once."
    if converting:
        template = (
            "Downloading {name} ({size}) to {folder}, then converting it to about half that size. This happens once."
        )
    reporter.notice(Notice(template, name=repo, size=_size(sum(sizes)), folder=folder))
    paths = [get(each, sum(sizes[:at]), sum(sizes)) for at, each in enumerate(files)]
    if not converting:
        return paths[0]
    convert.to_gguf(folder, paths, folder / "model.gguf", partial(reporter.progress, Notice("Converting")))
    for path in paths:
        path.unlink()
    return folder / "model.gguf"


def choose_gguf(repo: str, listing: list[str], wanted: str | None) -> list[str]:
    """Return one file, or all the pieces of a split one. The list is empty if the repository has no GGUF files."""
    models: dict[str, list[str]] = {}
    for each in sorted(listing):
        if each.lower().endswith(".gguf") and "mmproj" not in each.lower():
            models.setdefault(_PIECE.sub("", each.lower()), []).append(each)
    for ending in [_PIECE.sub("", wanted.lower()).removesuffix(".gguf")] if wanted else [*_PREFERRED, ""]:
        for model, pieces in models.items():
            if not ending or re.search(rf"(?:^|[-./]){re.escape(ending)}\.gguf$", model):
                return pieces
    if wanted:
        raise YabbyError(
            Notice(
                "{repo} has no {wanted}. Its GGUF files: {names}.",
                repo=repo,
                wanted=wanted,
                names=Notice.joined(", ", models) or Notice("none"),
            )
        )
    return []


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"

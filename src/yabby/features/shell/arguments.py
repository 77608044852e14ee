"""The arguments that the tools for commands share."""

from typing import Annotated

from pydantic import AfterValidator

from yabby.core.links import canonical, site_of
from yabby.core.tool import ONE_OR_MANY
from yabby.core.values import Text
from yabby.features.files.paths import no_null

MAX_COMMAND_BYTES = 100_000  # Linux allows one argument 128 KiB


def _short_enough(command: str) -> str:
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ValueError(f"is longer than {MAX_COMMAND_BYTES:,} bytes: write it to a file, and run that")
    return command


def site_named(name: str) -> str:
    if not (url := canonical(name if "://" in name else f"https://{name}")):
        raise ValueError("must be a host, such as example.org or example.org:8080")
    return site_of(url)


def sites_named(name: str, wildcard: bool) -> str:
    """Return the site that `name` names. With `wildcard`, the name may begin with "*." for all subdomains."""
    prefix = "*." if wildcard and name.startswith("*.") else ""
    return prefix + site_named(name.removeprefix(prefix))


Command = Annotated[Text, AfterValidator(no_null), AfterValidator(_short_enough)]
Hosts = Annotated[list[Annotated[str, AfterValidator(site_named)]], ONE_OR_MANY]

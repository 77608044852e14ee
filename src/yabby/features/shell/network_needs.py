"""Reads from a command's text which sites it needs, and whether downloading packages from them is enough.

These are guesses, and no guarantee rests on them: the proxy holds the command to whatever was guessed.
"""

import re

from yabby.core.links import canonical, site_of
from yabby.net.package_indexes import FILE_HOSTS, INDEXES, is_package_path

FULL_ACCESS = "# full-access"
"""The comment with which a command asks for more than downloads from a package index."""

# The sites that well-known programs use without being told.
_USUAL_SITES = {
    r"pip3?|pipx|uvx?|poetry|pdm|pipenv": ("pypi.org", "files.pythonhosted.org"),
    r"npm|npx|pnpm|yarn|bunx?": ("registry.npmjs.org", "registry.yarnpkg.com"),
    r"cargo": ("index.crates.io", "static.crates.io"),
    r"(?:gem|bundle) (?:install|update|add)": ("rubygems.org", "index.rubygems.org"),
    r"(?:conda|mamba|micromamba) (?:install|create|update|env)": ("conda.anaconda.org", "repo.anaconda.com"),
    r"go (?:get|install|mod|build)": ("proxy.golang.org", "sum.golang.org"),
}
INSTALL = re.compile(
    r"\b(?:pip3? (?:install|download|wheel)|pipx (?:install|run)|uvx|uv (?:add|sync|lock|run|pip|tool)|"
    r"(?:poetry|pdm|pipenv) (?:install|add|lock|sync|update)|npx|bunx|"
    r"(?:npm|pnpm|yarn|bun) (?:install|i|ci|add|update)|(?:conda|mamba|micromamba) (?:install|create|update)|"
    r"cargo (?:install|add|fetch|build|check|test|run|update)|(?:gem|bundle) (?:install|update|add))(?![^\s;&|)])"
)
"""A command that downloads packages if they are missing."""
# The subcommands and options that write, log in, or ask an index something that is not a download.
_MORE_THAN_DOWNLOADING = re.compile(
    r"\b(?:npm|pnpm|yarn|bun|cargo|uv|poetry|pdm|hatch|flit|twine|gem)(?: +[^\s;&|]+){0,6}? +"
    r"(?:(?:un)?publish|upload|push|log(?:in|out)|adduser|whoami|token|owner|access|deprecate|dist-tag|yank|"
    r"audit|search)(?![^\s;&|)])|"
    r"\b(?:curl|wget)(?: +[^\s;&|]+){0,20}? +"
    r"(?:-[a-zA-Z]*[dFTXu]|--(?:data|form|json|upload|request|user |post|method))"
)


def sites_needed(command: str, hosts: list[str]) -> tuple[str, ...]:
    urls = map(canonical, re.findall(r"https?://[\w.:\[\]-]+", command, re.I))
    patterns = _USUAL_SITES.items()
    usual = [site for words, sites in patterns if re.search(rf"\b(?:{words})(?:\s|$)", command) for site in sites]
    named = [*hosts, *map(site_of, filter(None, urls)), *usual]
    return tuple(dict.fromkeys([*named, *(FILE_HOSTS[each] for each in named if each in FILE_HOSTS)]))


def indexes_for_installs(command: str) -> tuple[str, ...]:
    """Return the usual indexes of the installs in a command that has not asked for the network."""
    installs = " ; ".join(each[0] for each in INSTALL.finditer(command))
    named = [each for each in sites_needed(command, []) if each in INDEXES] if installs else []
    return tuple(dict.fromkeys([*sites_needed(installs, []), *named]))


def only_needs_packages(command: str, sites: tuple[str, ...]) -> bool:
    """Whether all the sites are package indexes, and the command shows no wish to do more there than download."""
    if not command or not all(each in INDEXES for each in sites):  # a saved tool's text is not known here
        return False
    if FULL_ACCESS in command or _MORE_THAN_DOWNLOADING.search(command):
        return False
    # A URL is read up to where the shell would end it or fill something in.
    urls = filter(None, map(canonical, re.findall(r"""https?://[^\s"'`$;&|<>(){}\\]+""", command, re.I)))
    targets = [(site_of(url), f"/{url.split('/', 3)[3]}") for url in urls]
    return all(target == "/" or is_package_path(site, target) for site, target in targets)

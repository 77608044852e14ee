"""`Vault`: the secrets that the owner has bound to sites, and the check of where one may go."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from yabby.config.loader import Config
from yabby.core.links import on_site
from yabby.core.secrets import Binding
from yabby.core.tool import ToolError
from yabby.core.values import Label, Section
from yabby.net import Addresses
from yabby.store.store import Store


@dataclass(frozen=True)
class Vault:
    bindings: dict[str, Binding]
    values: dict[str, str] = field(repr=False)
    addresses: Addresses

    def bound_values(self) -> list[tuple[str, str]]:
        return [(name, self.values[name]) for name in self.bindings if self.values.get(name)]

    def names_for(self, url: str) -> list[str]:
        """Return the names of the secrets that may be sent to a canonical URL."""
        return [name for name in self.bindings if not self._objection(name, url)]

    def require(self, name: str, url: str) -> Binding:
        """Return the secret's binding, or raise `ToolError` if it may not be sent to a canonical URL."""
        if objection := self._objection(name, url):
            raise ToolError(f"Not run: {objection}.", Label.OWNER)
        return self.bindings[name]

    def _objection(self, name: str, url: str) -> str | None:
        binding, parts = self.bindings.get(name), urlsplit(url)
        if not binding or not self.values.get(name):
            problem = f"no such secret is bound to a site; those that are: {', '.join(self.bindings) or 'none'}"
            return f"{problem}. The secrets tool adds one, as does `yabby secrets set`"
        if not any(on_site(parts.netloc, each) for each in binding.sites):
            return f"{name} is only for {', '.join(binding.sites)}"
        if parts.scheme != "https" and not self.addresses.is_listed(parts.hostname or "", parts.port or 80):
            return "a secret is sent only over https"
        return None


def open_vault(store: Store, config: Config, addresses: Addresses) -> Vault:
    return Vault(store.bindings.all(), config.saved, addresses)


def secrets_section(vault: Vault) -> Section | None:
    names = ", ".join(f"{name} (for {', '.join(each.sites)})" for name, each in vault.bindings.items())
    text = f"The http and browser tools can use these secrets by name: {names}"
    return Section.setting("secrets", text) if names else None

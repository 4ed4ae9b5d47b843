"""Where a model is served, and the one key that may go there."""

import os
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2

from ringtrue.core.errors import InputError
from ringtrue.providers.secrets import remember, remember_address
from ringtrue.providers.settings import ModelSettings


@dataclass(frozen=True, slots=True)
class Home:
    """A source's defaults."""

    address: str
    key_variable: str
    address_variable: str = ""
    hosted: bool = False
    concurrency: int = 16


class Endpoint:
    def __init__(self, home: Home, settings: ModelSettings, base_url: str | None) -> None:
        address = settings.base_url or base_url or os.environ.get(home.address_variable)
        address = (address or home.address).strip()
        try:
            parts = urlsplit(address)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            httpx2.URL(address)
        except (ValueError, httpx2.InvalidURL):
            valid = False
        if not valid or " " in address:
            # The address is not repeated: there is no telling which part of it is a key.
            raise InputError(
                f"The address of {settings.spec} is not a URL. Write it like {home.address}."
            )
        remember_address(address)
        self.host = parts.netloc.rpartition("@")[2]
        """Safe to show."""
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        if not home.address_variable:
            # A source with an SDK of its own takes an address as that SDK does.
            path = path or urlsplit(home.address).path
        self.url = f"{parts.scheme}://{self.host}{path}"
        self.query = dict(parse_qsl(parts.query))
        self.is_home = self.url == home.address
        unusual = path if path not in ("", "/v1") else None
        own = settings.base_url is not None and not self.is_home
        self.identity = (self.host, unusual) if own else ("", None)
        """What tells a named model's address from others: a host to show, and a path to hash.

        A run has only one --base-url, and a server that moves must not be paid again."""
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        self._login = (user, password) if user or password else None
        self._needs_key = bool(settings.key_variable) or (home.hosted and self.is_home)
        # One config file can name many services that speak a hosted one's protocol.
        foreign = home.hosted and own
        self.key_variable = settings.key_variable or (None if foreign else home.key_variable)

    def key(self) -> str | None:
        return read_key(self.key_variable, needed=self._needs_key) if self.key_variable else None

    def http_client(self) -> httpx2.AsyncClient:
        """Follows no redirect, which could take a key elsewhere. The gateway sets the limits."""
        return httpx2.AsyncClient(
            auth=self._login,
            follow_redirects=False,
            timeout=httpx2.Timeout(None, connect=10),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )


def ambient_headers(variable: str) -> list[str]:
    """The headers that an SDK takes from `variable` and sends to any address."""
    lines = os.environ.get(variable, "").splitlines()
    return [line.partition(":")[0].strip() for line in lines if ":" in line]


def read_key(variable: str, *, needed: bool) -> str | None:
    key = os.environ.get(variable, "").strip()
    remember(key)
    if not key and needed:
        # A key pasted where its variable's name belongs must not be shown.
        shown = variable if variable.isupper() else "that `key_variable` names"
        raise InputError(f"No key: set the environment variable {shown}.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy the key again.")
    return key or None

"""Which model to ask, where, and with what key. The key is kept in memory alone, and appears in no message."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import urlsplit

from pipeline.config.assist import AssistConfig, Thinking
from pipeline.errors import UserError

_OWN_SERVERS = {
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
}
_SHORTEST_SECRET = 8  # local servers take a placeholder such as "x", which must not be cut out of scripts
_TELLING_PIECE = 16  # servers echo a key whole, cut short or escaped


@dataclass(frozen=True)
class Endpoint:
    api: str
    url: str
    model: str
    key: str = field(default="", repr=False)
    thinking: Thinking = "off"

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @property
    def is_own_server(self) -> bool:
        """Whether it is Anthropic's or OpenAI's."""
        return self.url == _OWN_SERVERS[self.api][0]

    def without_key(self, text: str) -> str:
        """``text`` with the key, and any long piece of it, blotted out."""
        if len(self.key) < _SHORTEST_SECRET:
            return text
        size = min(len(self.key), _TELLING_PIECE)
        pieces = {re.escape(self.key[start : start + size]) for start in range(len(self.key) - size + 1)}
        kept, end = [], 0
        for match in re.finditer(f"(?={'|'.join(pieces)})", text):
            if match.start() >= end:
                kept += [text[end : match.start()], "[key]"]
            end = match.start() + size
        return "".join([*kept, text[end:]])


def is_configured(config: AssistConfig) -> bool:
    return bool(config.model and config.api)


def take_endpoint(config: AssistConfig) -> Endpoint:
    """Takes the key out of this process's environment, so that nothing that it starts inherits it."""
    if not is_configured(config):
        raise UserError(
            '--assist needs a model. In a --config file, set assist.model, assist.api ("anthropic" or "openai") '
            "and, for a server of your own, assist.url."
        )
    if not all(find_spec(module) for module in ("pydantic_ai", config.api)):
        raise UserError("--assist needs an extra that is not installed: pip install 'torchscrub[assist]'")
    own_url, own_variable = _OWN_SERVERS[config.api]
    url = _checked(config.url, config.api) if config.url else own_url
    variable = config.key_variable or (own_variable if url == own_url else "")
    key = os.environ.pop(variable, "").strip() if variable else ""
    endpoint = Endpoint(config.api, url, config.model, key, config.thinking)
    if variable and not endpoint.key:
        raise UserError(f"--assist needs a key for {url} in the environment variable {variable}.")
    if not re.fullmatch(r"[!-~]*", endpoint.key):
        raise UserError(f"The key in {variable} has a space or another character that no key has.")
    if endpoint.key and url.startswith("http:") and not endpoint.is_local:
        raise UserError(f"The key would travel to {url} unencrypted. Use https in assist.url.")
    return endpoint


def _checked(url: str, api: str) -> str:
    try:
        parts = urlsplit(url)
        plain = parts.hostname and parts.port != 0 and "@" not in parts.netloc and not parts.query + parts.fragment
    except ValueError:
        plain = False
    if not plain or not re.fullmatch(r"https?://[!-~]+", url):
        raise UserError("assist.url must be a plain address, such as http://127.0.0.1:8080/v1.")
    url = url.rstrip("/")
    return url.removesuffix("/v1") if api == "anthropic" else url  # Anthropic's client adds it

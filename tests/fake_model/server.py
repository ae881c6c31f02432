"""A server on loopback that speaks Anthropic's Messages API and OpenAI's chat completions, and says what it is told."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

APIS = ("anthropic", "openai")
KEY = "sk-test-4fT9qLw2ZxV7bN1mKc8RdY3hUe6GjP0s"
KEY_VARIABLE = "SCRIPTED_MODEL"  # a name that does not look like a secret's
_PATHS = {"/v1/messages": "anthropic", "/v1/chat/completions": "openai"}


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict

    @property
    def api(self):
        return _PATHS.get(self.path.partition("?")[0])

    @property
    def key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")

    def texts(self, role):
        if role == "system" and self.api == "anthropic":
            return [_text_of(self.body["system"])]
        return [_text_of(message["content"]) for message in self.body["messages"] if message["role"] == role]

    @property
    def prompts(self):
        return self.texts("user")


def _text_of(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


@dataclass
class Says:
    text: str
    stop: str = "end"  # or "length" or "refusal"
    usage: tuple | None = (100, 50)


@dataclass
class Sends:
    """A reply as it stands."""

    status: int
    body: str
    headers: dict = field(default_factory=dict)


def fails(status, message, **headers):
    body = {"type": "error", "error": {"type": "scripted_error", "message": message}}
    return Sends(status, json.dumps(body), {name.replace("_", "-"): value for name, value in headers.items()})


def _anthropic(says, model):
    stop = {"end": "end_turn", "length": "max_tokens", "refusal": "refusal"}[says.stop]
    sent, received = says.usage or (0, 0)
    return {
        "id": "msg_1", "type": "message", "role": "assistant", "model": model,
        "content": [{"type": "text", "text": says.text}] if says.text else [],
        "stop_reason": stop, "stop_sequence": None, "usage": {"input_tokens": sent, "output_tokens": received},
    }  # fmt: skip


def _openai(says, model):
    refused = says.stop == "refusal"
    message = {"role": "assistant", "content": None if refused else says.text, "refusal": "No." if refused else None}
    choice = {"index": 0, "message": message, "finish_reason": "length" if says.stop == "length" else "stop"}
    reply = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": model, "choices": [choice]}
    if says.usage:
        reply["usage"] = dict(zip(("prompt_tokens", "completion_tokens"), says.usage, strict=True))
        reply["usage"]["total_tokens"] = sum(says.usage)
    return reply


class FakeModel:
    """``answer`` takes what was `Asked`, and returns a text, `Says`, `Sends`, or None to say nothing until the end."""

    def __init__(self, answer=lambda asked: "Hello."):
        self.answer, self.requests, self.closing = answer, [], threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"model": self}))
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def settings(self, api="openai", **others):
        """The table `assist` of a config that is to use this server."""
        return {"model": "scripted-1", "api": api, "url": self.url, "key_variable": KEY_VARIABLE, **others}


def as_toml(settings):
    return "".join(f"assist.{name} = {json.dumps(value)}\n" for name, value in settings.items())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        asked = Asked(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.model.requests.append(asked)
        reply = self.model.answer(asked) if asked.api else fails(404, "no such path")
        if reply is None:
            self.model.closing.wait()
            return
        if not isinstance(reply, Sends):
            says, form = (
                Says(reply) if isinstance(reply, str) else reply,
                _anthropic if asked.api == "anthropic" else _openai,
            )
            reply = Sends(200, json.dumps(form(says, body["model"])))
        data = reply.body.encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {
                "content-type": "application/json",
                "content-length": len(data),
                **reply.headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass

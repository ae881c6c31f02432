"""Middleware that keeps other web sites from reaching the dashboard, and the dashboard from loading from them."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.access import host_of, is_loopback

# Pages escape what issues say. Should one ever fail to, the browser still loads nothing from another host.
_POLICY = (
    "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'none'; base-uri 'self'; form-action 'self'"
)


async def refuse(why: str, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
    else:
        await PlainTextResponse(why, 403)(scope, receive, send)


class Guard:
    def __init__(self, app: ASGIApp, *, address: str, public_host: str | None) -> None:
        self._app = app
        self._local = is_loopback(address)
        self._public_host = public_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _POLICY
                headers["Referrer-Policy"] = "same-origin"
            await send(message)

        if scope["type"] == "lifespan" or self._allows(Headers(scope=scope)):
            await self._app(scope, receive, send_with_policy)
        else:
            await refuse("The dashboard does not answer to this host or origin.", scope, receive, send)

    def _allows(self, headers: Headers) -> bool:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = host_of(f"//{host}")
        # A foreign name that resolves to loopback would let its web site act as the local maintainer.
        if self._local and not is_loopback(name) and name != self._public_host:
            return False
        # Streamlit trusts every port of localhost, and asks a public server for our address to judge other origins.
        return origin is None or (bool(host_of(origin)) and urlsplit(origin).netloc == host)

"""Keeps the machine's other users out of a dashboard that has no sign-in.

The command prints a link with a secret. Opening it leaves the secret in a cookie, and every request needs that cookie.
"""

from secrets import compare_digest

from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from dashboard.guard import refuse

PARAMETER = "token"
_HEALTH_CHECK = "/_stcore/health"  # answers only "ok", for a supervisor that does not have the link
_REFUSAL = "Open the link that `torchscrub dashboard` printed when it started. Its secret is new at each start."


class SecretCheck:
    def __init__(self, app: ASGIApp, *, secret: str, port: int) -> None:
        self._app = app
        self._secret = secret
        self._cookie = f"torchscrub-{port}"  # a browser shares a host's cookies among its ports

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == _HEALTH_CHECK:
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if scope["type"] == "http" and self._is_secret(request.query_params.get(PARAMETER, "")):
            # On to the address without the secret, which is safe to bookmark and to pass on.
            response = RedirectResponse(request.url.remove_query_params(PARAMETER), 303)
            response.set_cookie(self._cookie, self._secret, httponly=True, samesite="lax")
            await response(scope, receive, send)
        elif self._is_secret(request.cookies.get(self._cookie, "")):
            await self._app(scope, receive, send)
        else:
            await refuse(_REFUSAL, scope, receive, send)

    def _is_secret(self, given: str) -> bool:
        return compare_digest(given.encode(), self._secret.encode())

"""Who may reach the page, and what a browser may do with it."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any other name may be a stranger's, pointed at this computer. The port may be a tunnel's.
_OWN_HOSTS = ("127.0.0.1", "localhost")
_RESPONSE_HEADERS = {
    # Trusted types make the browser refuse to read any text as HTML.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # A picture that is forgotten must not live on in the browser's cache.
    "Cache-Control": "no-store",
}


class Guard:
    """The token is the path's first part. A cookie would also go to every other local port."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        refusal = self._refusal(scope["path"], Headers(scope=scope))
        answering = self._app if refusal is None else PlainTextResponse(refusal, 403)
        await answering(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> str | None:
        host = headers.get("host", "")
        name, _, port = host.partition(":")
        if name not in _OWN_HOSTS or not (port or "80").isdigit():
            return "This page is served only as 127.0.0.1 or localhost."
        if _is_from_elsewhere(headers, f"http://{host}"):
            return "Requests from other pages are refused."
        given, _, _ = path.removeprefix("/").partition("/")
        if not secrets.compare_digest(given.encode(errors="replace"), self._token):
            return "Open the whole address that `rover-agent ui` printed. It is new at each start."
        return None


def _is_from_elsewhere(headers: Headers, own_origin: str) -> bool:
    """A link to the page may be followed from anywhere, as from a terminal in a browser."""
    if headers.get("origin", own_origin) != own_origin:
        return True
    is_own = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    return not is_own and headers.get("sec-fetch-dest") != "document"

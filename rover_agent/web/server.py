"""Serving the page on this computer alone."""

import mimetypes
import secrets
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from langchain_core.language_models import BaseChatModel
from starlette.types import ASGIApp

from rover_agent import RoverError, VisualMemory
from rover_agent.web import changing, viewing
from rover_agent.web.guard import Guard
from rover_agent.web.jobs import Jobs
from rover_agent.web.served import AsciiJson, Served

_HOST = "127.0.0.1"
_STATIC = Path(__file__).with_name("static")
# How long Ctrl-C waits for the requests that are under way.
_PATIENCE_SECONDS = 3


def listening_socket(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as fault:
        raise RoverError(
            f"Port {port} cannot be used: {fault.strerror}. Give another, or leave it out."
        ) from fault
    # Otherwise each reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    memory: VisualMemory,
    listener: socket.socket,
    announce: Callable[[str], None],
    *,
    model: BaseChatModel | str | None = None,
) -> None:
    """Announce the page's address, and serve it until Ctrl-C."""
    with closing(Jobs()) as jobs, suppress(KeyboardInterrupt):
        server, address = page_server(Served(memory, jobs, model), listener)
        announce(address)
        server.run([listener])


def page_server(served: Served, listener: socket.socket) -> tuple[uvicorn.Server, str]:
    """Return a server that is ready to run on `listener`, and the address with its new token."""
    token = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        _application(served, token),
        log_level="warning",  # a log of requests would hold the token
        proxy_headers=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=_PATIENCE_SECONDS,
    )
    return uvicorn.Server(config), f"http://{_HOST}:{listener.getsockname()[1]}/{token}/"


def _application(served: Served, token: str) -> ASGIApp:
    # Windows' registry may call scripts plain text, which a browser will not run.
    mimetypes.add_type("text/javascript", ".js")
    app = FastAPI(openapi_url=None, default_response_class=AsciiJson)
    app.state.served = served
    app.include_router(viewing.router, prefix=f"/{token}/api")
    app.include_router(changing.router, prefix=f"/{token}/api")
    app.mount(f"/{token}/", StaticFiles(directory=_STATIC, html=True))
    app.add_exception_handler(RoverError, _explained)
    app.add_exception_handler(RequestValidationError, _malformed)
    return Guard(app, token)


def _explained(_: Request, fault: Exception) -> Response:
    return PlainTextResponse(str(fault).encode(errors="backslashreplace"), 400)


def _malformed(request: Request, fault: Exception) -> Response:
    assert isinstance(fault, RequestValidationError)
    problems = [f"{problem['loc'][-1]}: {problem['msg']}." for problem in fault.errors()]
    return _explained(request, RoverError(" ".join(problems)))

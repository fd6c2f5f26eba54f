"""Serves a target, or a plain site, to this machine alone."""

from __future__ import annotations

from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from docval.core.model import UsageError
from docval.preview import layout
from docval.preview.content_types import content_type
from docval.preview.errors import ServiceError, log
from docval.preview.hosts.base import View


def server(view: View, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            try:
                with suppress(ConnectionError):
                    self._answer(unquote(self.path.partition("?")[0]).removeprefix("/"))
            except ServiceError as error:
                log.warning("%s", error)
                self.send_error(HTTPStatus.BAD_GATEWAY)

        do_HEAD = do_GET

        def _answer(self, path: str) -> None:
            name = f"{path}index.html" if path.endswith("/") or not path else path
            if not layout.is_safe(name):
                self.send_error(HTTPStatus.NOT_FOUND)
            elif (data := view.read(name)) is not None:
                self._send(HTTPStatus.OK, data, "Content-Type", content_type(name))
            elif not path:
                self._send(HTTPStatus.OK, _listing(view), "Content-Type", content_type(name))
            elif view.read(f"{name}/index.html") is not None:
                self._send(HTTPStatus.FOUND, b"", "Location", f"/{quote(name)}/")
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def _send(self, status: HTTPStatus, data: bytes, header: str, value: str) -> None:
            self.send_response(status)
            self.send_header(header, value)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Cache-Control", "no-cache")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(data)

        def log_message(self, format: str, *args: object) -> None:
            pass

    try:
        return ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except OSError as error:
        raise UsageError(f"port {port}: {error.strerror}. Choose another with --port") from None


def _listing(view: View) -> bytes:
    items = "".join(
        f'<li><a href="{layout.area_of(n)}">Pull request #{n}</a></li>' for n in view.previews()
    )
    return f"<!doctype html><title>Previews</title><h1>Previews</h1><ul>{items}</ul>".encode()

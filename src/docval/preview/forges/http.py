"""A small client for the forges' JSON APIs: retries, paging, and no token for other hosts."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry

from docval import __version__
from docval.preview.errors import ServiceError, log

ATTEMPTS = 5
#: Seconds. A rate limit that lifts later than this is not waited for.
_LONGEST_WAIT = 300
_TIMEOUT = 30
_REDIRECTS = 5
_MOST_PAGES = 200
_LIMITED = (403, 429)


class Refused(ServiceError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class UnconfirmedPost(ServiceError):
    """A POST got no answer, or a 5xx. It may have taken effect, so it is not simply repeated."""


def origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    default = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    return parts.scheme, parts.netloc.lower().removesuffix(default)


class _RateLimitRetry(Retry):
    """Also waits for a rate limit to lift, for any method: a limited request had no effect."""

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        return status_code in _LIMITED or super().is_retry(method, status_code, has_retry_after)

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        return _rate_limit_delay(response)

    def increment(self, *arguments: Any, **keywords: Any) -> Self:
        response = keywords.get("response")
        if response is not None and response.status in _LIMITED:
            response.read(decode_content=True, cache_content=True)
            delay = _rate_limit_delay(response)
            if delay is None or delay > _LONGEST_WAIT:
                return Retry.increment(self.new(total=0), *arguments, **keywords)  # Gives up.
            log.info("The forge limits the rate of requests. Waiting %.0f s.", delay)
        return super().increment(*arguments, **keywords)


_RETRY = _RateLimitRetry(
    total=ATTEMPTS - 1,
    allowed_methods=("GET", "PUT", "PATCH", "DELETE"),
    status_forcelist=range(500, 600),
    backoff_factor=1,
    raise_on_status=False,
)


class Client:
    def __init__(self, api: str, token: str | None) -> None:
        self._api, self._token = api.rstrip("/"), token
        self._session = requests.Session()
        self._session.mount(f"{origin(api)[0]}://", HTTPAdapter(max_retries=_RETRY))
        self._session.headers.update(
            {"Accept": "application/json", "User-Agent": f"docval/{__version__}"}
        )
        # As `auth`, or an entry in ~/.netrc would replace it.
        self._session.auth = self._authorise

    def call(
        self, method: str, path: str, needs: str, body: Mapping[str, str] | None = None
    ) -> Any:
        """`needs` names the permission, for the message when the token lacks it."""
        return self._json(self._request(method, self._api + path, needs, body))

    def pages(self, path: str, needs: str) -> Iterator[Any]:
        """Follow the `Link` header. Gitea sends some lists whole, whatever page is asked for."""
        url = self._api + path
        for _ in range(_MOST_PAGES):
            reply = self._request("GET", url, needs, None)
            items = self._json(reply)
            if not isinstance(items, list):
                raise ServiceError(f"{url} did not answer with a list")
            yield from items
            if "next" not in reply.links:
                return
            # Behind a proxy, the forge may name itself by another host. Only the query matters.
            url = (
                urlsplit(reply.url)
                ._replace(query=urlsplit(reply.links["next"]["url"]).query)
                .geturl()
            )
        raise ServiceError(f"{self._api}{path} has more than {_MOST_PAGES} pages")

    def _request(
        self, method: str, url: str, needs: str, body: Mapping[str, str] | None
    ) -> requests.Response:
        try:
            reply = self._send(method, url, body)
        except requests.RequestException as error:
            problem = f"no answer ({type(error).__name__})"
        else:
            if reply.ok:
                return reply
            problem = self._describe(reply)
            if delay := _rate_limit_delay(reply.raw):
                raise ServiceError(f"{method} {url}: {problem}. The limit lifts in {delay:.0f} s")
            if reply.status_code < 500:
                raise self._refusal(f"{method} {url}: {problem}", reply, needs)
        raise (UnconfirmedPost if method == "POST" else ServiceError)(f"{method} {url}: {problem}")

    def _send(self, method: str, url: str, body: Mapping[str, str] | None) -> requests.Response:
        """Follow redirects here: `requests` would turn a POST into a GET, and report success."""
        for _ in range(_REDIRECTS):
            reply = self._session.request(
                method, url, json=body, timeout=_TIMEOUT, allow_redirects=False
            )
            if not reply.is_redirect:
                return reply
            url = urljoin(url, reply.headers["Location"])
            if origin(url) != origin(self._api):
                raise ServiceError(
                    f"{self._api} redirects to {origin(url)[1]}, where the token is not sent"
                )
        raise ServiceError(f"{self._api} redirects in a loop")

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _refusal(self, text: str, reply: requests.Response, needs: str) -> Refused:
        needs = reply.headers.get("X-Accepted-GitHub-Permissions") or needs
        advice = {
            401: "The token is wrong or has expired" if self._token else "Set DOCVAL_TOKEN",
            403: f"The token needs {needs}",
            404: f"It does not exist, or the token lacks {needs}",
        }.get(reply.status_code)
        return Refused(f"{text}. {advice}" if advice else text, reply.status_code)

    def _describe(self, reply: requests.Response) -> str:
        try:
            answer = json.loads(reply.content or reply.raw.data)  # A retry may have read it.
            said = str(answer.get("message") or answer.get("error") or "")
        except (ValueError, TypeError, AttributeError):
            said = ""
        said = said.replace(self._token, "***") if self._token else said
        return f"HTTP {reply.status_code} {' '.join(said.split())[:300]}".strip().rstrip(".")

    def _json(self, reply: requests.Response) -> Any:
        try:
            return reply.json() if reply.content else None
        except ValueError:
            raise ServiceError(
                f"{reply.url} did not answer with JSON. Is it a forge's API?"
            ) from None


def _rate_limit_delay(reply: BaseHTTPResponse) -> float | None:
    """Seconds to wait, where the reply is a rate limit. A plain 403 is a missing permission."""
    if reply.status not in _LIMITED:
        return None
    headers = reply.headers
    if headers.get("Retry-After", "").isdecimal():
        return float(headers["Retry-After"])
    for prefix in ("X-RateLimit", "RateLimit"):
        reset = headers.get(f"{prefix}-Reset", "")
        if headers.get(f"{prefix}-Remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time.time(), 0) + 1
    return 60.0 if reply.status == 429 or b"rate limit" in (reply.data or b"").lower() else None

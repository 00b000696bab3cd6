"""Requests to a web API: retries, rate limits, redirects and the care of a token."""

import ipaddress
import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self, TypeVar

import httpx

from sweepscope import __version__
from sweepscope.ingest.sources import MAX_FILE_BYTES
from sweepscope.support.errors import InputError
from sweepscope.support.secrets import REDACTED, scrub_text

T = TypeVar("T")
Notify = Callable[[str], object]

TRIES = 4
LONGEST_WAIT = 90  # seconds; a rate limit that lifts later is an error
_UNTIMED_LIMIT_WAIT = 60  # what GitHub asks for where it names no time
_MOST_REDIRECTS = 5
# A renamed repository answers with these. A 302 leads to storage, which must never see the token.
_MOVED = (301, 307, 308)


class RemoteError(InputError):
    """A service could not be reached, or refused. `status` is its HTTP status, where it gave one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RateLimitError(RemoteError):
    pass


class BrokenReplyError(Exception):
    """A reply that another try may bring whole. The message is the cause alone."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    content: bytes

    def json(self, kind: type[T]) -> T:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(self.content), kind):
                return value
        raise BrokenReplyError("the reply is not the JSON that this API sends")

    @property
    def message(self) -> str:
        """The service's own words for a refusal."""
        try:
            body = self.json(dict)
        except BrokenReplyError:
            return ""
        return " ".join(str(body.get("message") or body.get("error") or "").split())


def pause(seconds: float) -> None:
    time.sleep(seconds)


class Service:
    def __init__(
        self,
        name: str,
        base_url: str,
        *,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        notify: Notify | None = None,
    ) -> None:
        self.name = name
        self.base_url = web_address(base_url, f"the address of {name}")
        self._token = _checked_token(token, httpx.URL(self.base_url))
        self._notify = notify or (lambda _: None)
        self._client = httpx.Client(
            headers={"User-Agent": f"sweepscope/{__version__}", **(headers or {})},
            timeout=httpx.Timeout(60, connect=10),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    @property
    def has_token(self) -> bool:
        return self._token is not None

    def get(self, path: str, kind: type[T], **query: Any) -> T:
        return self.request("GET", path, lambda reply: reply.json(kind), query=query)

    def request(self, method: str, path: str, parse: Callable[[Reply], T], *, query: Any = None, body: Any = None) -> T:
        """What `parse` makes of the reply. A POST that may have arrived is not sent again."""
        url = httpx.URL(self.base_url + path, params=query or None)
        for tries in range(1, TRIES + 1):
            try:
                reply = self._follow(method, url, body)
                if reply.status < 300:
                    return parse(reply)
                wait, cause = self._rate_limit_wait(reply, path), "its rate limit was reached"
            except (BrokenReplyError, httpx.HTTPError, httpx.InvalidURL) as error:
                wait, cause = 2.0 ** (tries - 1), self._safe(str(error) or type(error).__name__)
                if method == "POST":
                    break
            if tries < TRIES:
                self._notify(f"{self.name}: {cause}; trying again in {wait:.0f} s")
                pause(wait)
        raise RemoteError(f"{self.name} failed at {self.base_url}{path}: {cause}")

    def _follow(self, method: str, url: httpx.URL, body: Any) -> Reply:
        is_ours = True
        for _ in range(_MOST_REDIRECTS):
            reply = self._send(method, url, body, self._token if is_ours else None)
            if reply.status >= 500 or (reply.status >= 400 and not is_ours):
                # A link to storage lasts a minute, so its refusal is answered by asking for a new one.
                raise BrokenReplyError(f"{'it' if is_ours else 'its storage'} answered HTTP {reply.status}")
            if not (300 <= reply.status < 400 and "location" in reply.headers):
                return reply
            target = url.join(reply.headers["location"])
            if target.scheme not in ("https", url.scheme):
                raise RemoteError(f"{self.name} redirected to an address that is not https")
            is_ours = is_ours and reply.status in _MOVED and str(target).startswith(f"{self.base_url}/")
            if method != "GET" and not is_ours:
                raise RemoteError(f"{self.name} redirected away from {self.base_url}; is that the API's address?")
            url = target
        raise RemoteError(f"{self.name} redirected more than {_MOST_REDIRECTS} times")

    def _send(self, method: str, url: httpx.URL, body: Any, token: str | None) -> Reply:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        content = bytearray()
        with self._client.stream(method, url, json=body, headers=headers) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_FILE_BYTES:
                    raise RemoteError(f"{self.name} sent more than the limit of {MAX_FILE_BYTES // 2**20} MiB")
        return Reply(response.status_code, response.headers, bytes(content))

    def _rate_limit_wait(self, reply: Reply, path: str) -> float:
        """Raises for any other refusal, and for a limit that is not worth waiting for."""
        after, reset = (reply.headers.get(name, "")[:12] for name in ("retry-after", "x-ratelimit-reset"))
        is_spent = reply.headers.get("x-ratelimit-remaining") == "0"
        is_limited = reply.status == 403 and (after or is_spent or "rate limit" in reply.message.lower())
        if reply.status != 429 and not is_limited:
            words = f" ({self._safe(reply.message)})" if reply.message else ""
            raise RemoteError(f"{self.name} answered HTTP {reply.status}{words} for {path}", reply.status)
        if after.isdecimal():
            wait = float(after)
        else:
            wait = max(int(reset) - time.time(), 0) + 1 if is_spent and reset.isdecimal() else _UNTIMED_LIMIT_WAIT
        if wait > LONGEST_WAIT:
            lifts = datetime.fromtimestamp(time.time() + min(wait, 86400), UTC)
            raise RateLimitError(f"{self.name}'s rate limit is used up until {lifts:%H:%M} UTC; try again then")
        return wait

    def _safe(self, text: str) -> str:
        return scrub_text(text.replace(self._token, REDACTED) if self._token else text)[:300]


def web_address(text: str, what: str) -> str:
    """A base URL without its last slash. The error leaves the text out, since it may hold a password."""
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text.strip())
        is_plain = not (url.userinfo or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.host and is_plain and (url.port or 0) < 2**16:
            return str(url).rstrip("/?#")
    raise InputError(f"{what} must start with http:// or https://, and hold no user name, query or fragment")


def _checked_token(token: str | None, url: httpx.URL) -> str | None:
    if not token or not token.strip():
        return None
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise InputError("the token holds a space or another character that no token has; copy it again")
    if url.scheme == "http" and not _is_loopback(url.host):
        raise InputError(f"a token is not sent over plain http to {url.host}; use https")
    return token.strip()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""The transport sends the client's requests, retries them, and turns refusals into errors."""

from email.utils import formatdate
from typing import Any, Self
from urllib.parse import quote

import httpx
import tenacity

from epivox.errors import InputError, UnavailableError

Json = dict[str, Any]

_LONGEST_PAUSE_S = 60


class RefusedError(InputError):
    """What this request held was refused. Another with the same token may be accepted."""


class NotFoundError(InputError):
    """The service does not have what was asked for."""


class _RetryLaterError(UnavailableError):
    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.retry_after_s = int(retry_after) if retry_after.isdecimal() else 0


class Transport:
    """A transport holds the connections to one address, with one token."""

    def __init__(self, url: str, token: str, *, tries: int = 5) -> None:
        if not (token := (token or "").strip()):
            raise InputError("the token is empty")
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token holds characters that no token has")
        self._http = httpx.Client(
            base_url=_base_url(url),
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(60, connect=5),
        )
        self._tries = tries

    def close(self) -> None:
        """Close the connections. Leaving a `with` block does this too."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _json(self, method: str, path: str, *needed: str, **options: Any) -> Json:
        """Return the JSON object of a successful reply, which must have the `needed` fields."""
        reply = self._request(method, path, **options)
        try:
            fields = reply.json()
        except ValueError:
            fields = None
        if not (isinstance(fields, dict) and fields.keys() >= set(needed)):
            raise _not_epivox(reply)
        return fields

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Return a successful reply. Only a request that is safe to repeat may be sent here."""
        with_retries = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_RetryLaterError),
            wait=_pause_s,
            stop=tenacity.stop_after_attempt(self._tries),
            reraise=True,
        )
        try:
            reply = with_retries(self._try_once, method, path, **options)
        except _RetryLaterError as error:
            raise UnavailableError(f"{self._http.base_url} {error}") from None
        if not reply.is_success:
            raise _refusal(reply)
        if reply.headers.get("Content-Type", "").startswith("text/html"):
            raise _not_epivox(reply)
        return reply

    def _try_once(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            now = {"Date": formatdate(usegmt=True)}  # by this a gateway notices a wrong clock
            reply = self._http.request(method, path, headers=now, **options)
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            raise _RetryLaterError(f"cannot be reached: {cause}") from error
        if reply.is_server_error or reply.status_code == 429:
            message = f"answered {reply.status_code}: {_cause(reply)}"
            raise _RetryLaterError(message, reply.headers.get("Retry-After", ""))
        return reply


def segment(text: str) -> str:
    """Quote text as one segment of a path, so that no `/`, `?` or `..` in it picks the route."""
    if not (text := str(text)):
        raise InputError("an id or a code cannot be empty")
    return quote(text, safe="", errors="replace").replace(".", "%2E")


def _base_url(url: str) -> httpx.URL:
    """Check an address, and drop the `#token=` that ends the links which epivox prints."""
    address = url.partition("#")[0]
    try:
        parsed = httpx.URL(address)
    except httpx.InvalidURL as error:
        raise InputError(f"{address} is not a URL: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError(f"the URL must be https:// or http:// and then a host, unlike {address}")
    return parsed


def _pause_s(state: tenacity.RetryCallState) -> float:
    """Pause for 1, 2, 4... seconds, or for longer if the service asks for that."""
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, _RetryLaterError)
    return min(max(1 << (state.attempt_number - 1), error.retry_after_s), _LONGEST_PAUSE_S)


def _refusal(reply: httpx.Response) -> InputError:
    status, cause = reply.status_code, _cause(reply)
    if status in (400, 413, 422):
        return RefusedError(cause)
    if status != 404:
        return InputError(f"the service answered {status}: {cause}")
    if cause == reply.reason_phrase:  # no route answered, so none gave a cause
        cause = f"there is nothing at {reply.url.copy_with(query=None)}"
        cause += "; in a cluster, the gateway and the dashboard have different addresses"
    return NotFoundError(cause)


def _not_epivox(reply: httpx.Response) -> InputError:
    """Describe a reply from something else, such as the sign-in page of a public network."""
    return InputError(f"{reply.url.host} answered, but is not epivox")


def _cause(reply: httpx.Response) -> str:
    try:
        return str(reply.json()["detail"])
    except (ValueError, LookupError, TypeError):
        return reply.reason_phrase

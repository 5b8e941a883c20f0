"""A device's side of the gateway."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import httpx

from epivox.errors import InputError, UnavailableError, validate
from epivox.messages import Outcome, Task
from epivox.streams.visit.script import Script


class RefusedError(InputError):
    """This screening was refused. Others may be accepted."""


class Client:
    """Its methods block. `InputError` means that the address or the token is wrong."""

    def __init__(self, url: str, token: str, *, tries: int = 5) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError(f"the URL must start with https:// or http://, unlike {url}")
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token holds characters that no token has")
        self._http = httpx.Client(
            base_url=url.partition("#")[0],
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=httpx.Timeout(60, connect=5),
        )
        self._tries = tries

    def submit(self, fields: Mapping[str, str], files: Sequence[tuple[Task, str, bytes]]) -> str:
        """Return the referral code. `fields` needs an `id`, which makes the retries safe."""
        parts = [(task, (name, data)) for task, name, data in files]
        reply = self._ask("POST", "/v1/screenings", data=fields, files=parts)
        if reply.status_code in (400, 413, 422):
            raise RefusedError(_cause(reply))
        return str(_json(reply, 202)["referral_code"])

    def code_if_sent(self, screening_id: str) -> str | None:
        """The referral code of a screening that the gateway has already."""
        reply = self._ask("HEAD", f"/v1/screenings/{screening_id}")
        return str(reply.headers.get("Referral-Code", "")) or None

    def outcomes(self, screening_id: str) -> list[Outcome] | None:
        """None until the screening has arrived and is scored."""
        reply = self._ask("GET", f"/v1/screenings/{screening_id}", timeout=5)
        if reply.status_code == 404 or (answer := _json(reply))["status"] == "pending":
            return None
        return [result["outcome"] for result in answer["results"]]

    def script(self) -> Script:
        return validate(Script, _json(self._ask("GET", "/v1/script", timeout=5)))

    def heartbeat(self, heartbeat: Mapping[str, object]) -> None:
        _require(self._ask("POST", "/v1/heartbeat", json=heartbeat, timeout=5), 204)

    def _ask(self, method: str, path: str, **request: Any) -> httpx.Response:
        for attempt in range(self._tries):
            time.sleep(2**attempt // 2)
            try:
                reply = self._http.request(method, path, **request)
                if reply.status_code == 429 and self._tries > 1:
                    wait = reply.headers.get("Retry-After", "")
                    time.sleep(min(int(wait), 60) if wait.isdecimal() else 0)
            except httpx.RequestError as error:
                cause = str(error) or type(error).__name__
                continue
            if reply.status_code < 500 and reply.status_code != 429:
                return reply
            cause = _cause(reply)
        raise UnavailableError(f"{self._http.base_url} cannot be reached: {cause}")


def _require(reply: httpx.Response, status: int) -> None:
    if reply.status_code != status:
        raise InputError(f"the gateway answered {reply.status_code}: {_cause(reply)}")


def _json(reply: httpx.Response, status: int = 200) -> dict[str, Any]:
    _require(reply, status)
    try:
        return dict(reply.json())
    except (ValueError, TypeError):  # such as the sign-in page of a public network
        raise InputError(f"{reply.url.host} answered, but is no epivox gateway") from None


def _cause(reply: httpx.Response) -> str:
    try:
        return str(reply.json()["detail"])
    except (ValueError, LookupError, TypeError):
        return reply.reason_phrase

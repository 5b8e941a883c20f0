"""The gateway and the dashboard share these tokens, error replies, limits and metrics."""

import json
import logging
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from anyio import to_thread
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from epivox.errors import BusyError, InputError, UnavailableError, validate
from epivox.store import Store
from epivox.store.records import Grant, Role
from epivox.surveillance.access import find_grant
from epivox.web.guard import Guard

log = logging.getLogger(__name__)

T = TypeVar("T", bound=BaseModel)

_read_bearer = HTTPBearer(auto_error=False)
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_read_bearer)]


def create_app(*routers: APIRouter) -> FastAPI:
    """Create an app whose errors are answered as `{"detail": "the cause"}`."""
    app = FastAPI(openapi_url=None)  # FastAPI's documentation pages load scripts from other hosts
    app.add_middleware(Guard)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def refuse_in_one_line(_: Request, error: RequestValidationError) -> JSONResponse:
        problems = (f"{one['loc'][-1]}: {one['msg']}" for one in error.errors()[:5])
        return JSONResponse({"detail": "; ".join(problems).replace("Value error, ", "")}, 422)

    @app.exception_handler(ClientDisconnect)
    async def give_up(*_: object) -> JSONResponse:
        return JSONResponse({"detail": "the request was cut off"}, 400)

    @app.exception_handler(BusyError)
    async def ask_to_wait(_: Request, error: BusyError) -> JSONResponse:
        headers = {"Retry-After": str(error.retry_after_s)}
        return JSONResponse({"detail": str(error)}, error.status, headers)

    @app.exception_handler(UnavailableError)
    async def ask_to_retry(_: Request, error: UnavailableError) -> JSONResponse:
        log.warning("%s", error)
        detail = f"the service cannot use its storage; try again. To mend it, {error.remedy}"
        return JSONResponse({"detail": detail}, 503, {"Retry-After": "2"})

    for router in routers:
        app.include_router(router)
    return app


def require(store: Store, *roles: Role) -> "_TokenCheck":
    """Return a dependency that lets in only a token of one of these roles."""
    return _TokenCheck(store, roles)


@dataclass(frozen=True)
class _TokenCheck:
    store: Store
    roles: tuple[Role, ...]

    def __call__(self, bearer: Bearer) -> Grant:
        grant = find_grant(self.store, bearer.credentials) if bearer else None
        if grant is None:
            detail = "the token is missing, unknown or revoked"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if grant.role not in self.roles:
            needed = " or ".join(self.roles)
            raise HTTPException(403, f"this needs the role {needed}, not {grant.role}")
        return grant


class TokenFirst(APIRoute):
    """A route of this class checks the token before it reads a body. FastAPI does the reverse."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        needs = (one.call for one in self.dependant.dependencies)
        checks = [one for one in needs if isinstance(one, _TokenCheck) and self.body_field]

        async def check_and_handle(request: Request) -> Response:
            for check in checks:
                await to_thread.run_sync(check, await _read_bearer(request))
            return await handle(request)

        return check_and_handle


def parse_json(model: type[T], text: str | bytes) -> T:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError("the message is not JSON") from None
    return validate(model, fields)

"""This route exchanges the code in a printed link for a token, so that no log holds a token."""

from fastapi import APIRouter, HTTPException

from epivox.store import Store
from epivox.surveillance.access import redeem_sign_in_code
from epivox.web import Bearer


def sign_in_routes(store: Store) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/sign-in", include_in_schema=False)
    def sign_in(bearer: Bearer) -> dict[str, str]:
        if bearer and (token := redeem_sign_in_code(store, bearer.credentials)):
            return {"token": token}
        detail = "that link has been used or has expired; epivox serve prints new ones at its start"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    return router

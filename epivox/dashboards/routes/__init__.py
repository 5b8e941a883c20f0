"""These are the dashboard's routes. The page's files hold no data, so they need no token."""

from pathlib import Path
from typing import Any, get_args

import plotly
from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse

from epivox.dashboards.routes import figures, operations, signals
from epivox.store import Store
from epivox.store.records import Role
from epivox.web import TokenFirst, require

_STATIC = Path(__file__).parents[1] / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
}
_ERROR = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}


def dashboard_routes(store: Store) -> APIRouter:
    router = APIRouter(route_class=TokenFirst)
    for part in figures, signals, operations:
        part.add_routes(router, store)
    files = {path.name: path for path in _STATIC.iterdir()}
    files["plotly.min.js"] = Path(plotly.__file__).parent / "package_data" / "plotly.min.js"

    @router.get("/v1/openapi.json", dependencies=[Depends(require(store, *get_args(Role)))])
    def openapi(request: Request) -> dict[str, Any]:
        """Return this description of the routes."""
        description = get_openapi(title="epivox", version="1", routes=request.app.routes)
        description["components"]["schemas"]["HTTPValidationError"] = _ERROR
        return description

    @router.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return static("index.html")

    @router.get("/static/{name}", include_in_schema=False)
    def static(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], headers=_HEADERS)

    return router

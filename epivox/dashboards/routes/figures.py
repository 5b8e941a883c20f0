"""These routes serve rates, regions and models, which every role may read."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from epivox.dashboards.exports import ExportQuery, export
from epivox.messages import ModelDescription
from epivox.store import Store
from epivox.store.base import ONLY
from epivox.store.records import Grant, Level, ModelState, Outline, Pass, Region
from epivox.surveillance.alerts.monitor import UNSEEN
from epivox.surveillance.figures.accuracy import Accuracy, by_laboratory, by_validation
from epivox.surveillance.figures.overview import Overview, OverviewQuery, current_statuses, overview
from epivox.surveillance.figures.publishing import Publisher
from epivox.surveillance.figures.rates import Rate, rate_table
from epivox.surveillance.figures.series import Audience
from epivox.surveillance.models import read_catalogue
from epivox.surveillance.reader import Reader
from epivox.surveillance.readiness import reported_obstacles
from epivox.surveillance.regions import Tree, lineage
from epivox.web import require


class Rates(BaseModel):
    rows: list[Rate]


class Session(Grant, frozen=True):
    simulated: bool
    latest_pass: Pass | None
    losses: int = Field(0, description="For analysts: how many `/v1/losses` has.")
    obstacles: list[str] = Field([], description="For analysts: why counting cannot go on.")


class Listed(ModelDescription, frozen=True):
    shadow: bool
    state: ModelState


class RegionReport(BaseModel):
    region: Region
    above: list[Region]
    level: Level
    detectable: float | None
    devices: int


def add_routes(router: APIRouter, store: Store) -> None:
    anyone = Depends(require(store, "viewer", "analyst", "admin"))
    publisher = Publisher()

    def audience(grant: Grant) -> Audience:
        return Audience(Reader(store), publisher if grant.role == "viewer" else None)

    @router.get("/v1/rates", response_model=Rates, responses={200: {"content": {"text/csv": {}}}})
    def rates(query: Annotated[ExportQuery, Query()], grant: Annotated[Grant, anyone]) -> Response:
        """Return counts and estimates by region, period and model version."""
        if grant.role == "viewer" and query.is_for_analysts:
            detail = (
                "channels, ages, sexes and hours need the role analyst: slices can be subtracted"
            )
            raise HTTPException(403, detail)
        asker = audience(grant)
        text = export(rate_table(asker, query), query, asker.reader.symptom_models)
        if query.format == "json":
            return StreamingResponse(text, media_type="application/json")
        name = f"epivox-{'simulated-' * store.is_simulated()}{query.format.replace('csv', 'rates')}"
        headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
        return StreamingResponse(text, headers=headers, media_type="text/csv")

    @router.get("/v1/overview")
    def ranked(
        query: Annotated[OverviewQuery, Query()], grant: Annotated[Grant, anyone]
    ) -> Overview:
        """List the regions, the most urgent first."""
        return overview(audience(grant), query)

    @router.get("/v1/regions", dependencies=[anyone])
    def regions() -> dict[str, list[Region]]:
        """List every region, with its parent and time zone."""
        return {"regions": list(Tree(store).regions.values())}

    @router.get("/v1/regions/{code}", dependencies=[anyone])
    def region(code: str, model: str = "", model_version: str = "") -> RegionReport:
        """Give a region's place in the tree, and its level under one model version."""
        regions = list(filter(None, map(store.regions.get, lineage(store, code))))
        if not regions:
            raise HTTPException(404, "there is no such region")
        reader = Reader(store)
        version = reader.choose(model or None, model_version or None)
        status = current_statuses(reader, version).get(code, UNSEEN)
        return RegionReport(
            region=regions[0],
            above=regions[1:],
            level=status.level,
            detectable=status.detectable,
            devices=status.devices,
        )

    @router.get("/v1/outlines", dependencies=[anyone])
    def shapes() -> dict[str, dict[str, Outline]]:
        """Give the outlines of the regions that have one."""
        return {"outlines": store.outlines.all()}

    @router.get("/v1/models", dependencies=[anyone])
    def models() -> dict[str, list[Listed]]:
        """List every model version that has run here, with the live ones first."""
        found = [
            Listed(**one.description.model_dump(), shadow=one.shadow, state=one.state)
            for one in read_catalogue(store).models
        ]
        return {"models": found}

    @router.get("/v1/accuracy")
    def accuracy(grant: Annotated[Grant, anyone]) -> dict[str, list[Accuracy]]:
        """Give each model's accuracy by channel and task. The laboratory's is for analysts."""
        reader, found = Reader(store), []
        for model in reader.models.values():
            found += by_validation(model)
            found += [] if grant.role == "viewer" else by_laboratory(reader, model)
        return {"accuracy": found}

    @router.get("/v1/me")
    def me(grant: Annotated[Grant, anyone]) -> Session:
        """Say whose the token is, whether the data are simulated, and when detection last ran."""
        latest = store.latest_pass.get(ONLY)
        session = Session(**grant.model_dump(), simulated=store.is_simulated(), latest_pass=latest)
        if grant.role == "viewer":
            return session
        trouble = list(map(str, reported_obstacles(store)))
        return session.model_copy(update={"losses": store.losses.count(), "obstacles": trouble})

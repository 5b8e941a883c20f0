"""A health agency in one process: a store, the dashboard's API, and simulated screenings."""

import itertools
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
from fastapi.testclient import TestClient

from epivox.dashboards.routes import dashboard_routes
from epivox.epi.simulation import DAILY_WOBBLE, Scores, visitors
from epivox.messages import referral_code
from epivox.store.base import ONLY
from epivox.store.records import Catalogue, CatalogueEntry, Device, Grant
from epivox.surveillance.access import issue_token
from epivox.surveillance.ageing import age_counts
from epivox.surveillance.alerts.monitor import run_pass
from epivox.surveillance.devices import register_device
from epivox.surveillance.models import read_catalogue
from epivox.web import create_app
from epivox.workers.scoring import Scorer
from epivox.workers.simulated import change_to_count_cells, simulated_cells
from tests.support.builders import hiss, new_store, screening, wav
from tests.support.deployments import bearer

SCORES = Scores()
FLAG, CLEAR = 9.0, -9.0


def ago(days):
    return datetime.now(UTC).date() - timedelta(days)


class Agency(ExitStack):
    def __init__(self, store):
        super().__init__()
        self.store, self.rng, self.ids = (
            new_store(store),
            np.random.default_rng(0),
            itertools.count(),
        )
        self.client = self.enter_context(TestClient(create_app(dashboard_routes(store))))
        roles = "viewer", "analyst", "admin", "device"
        self.tokens = {role: issue_token(store, Grant(name=role, role=role)) for role in roles}
        self.model = self.publish(SCORES.model(self.rng, {"kiosk": 0, "telephone": 0.5}))

    def publish(self, model, shadow=False, **changes):
        model = model.model_copy(
            update={
                "min_seconds": model.min_seconds or ({} if model.takes_symptoms else {"speech": 0}),
                **changes,
            }
        )
        entry, catalogue = (
            CatalogueEntry(description=model, shadow=shadow),
            read_catalogue(self.store),
        )
        others = [one for one in catalogue.models if one.version != entry.version]
        models = sorted([entry, *others], key=lambda one: one.shadow)
        self.store.catalogue.put(ONLY, Catalogue(models=models, stated=catalogue.stated))
        return model

    def call(self, method, path, role="analyst", status=None, **options):
        reply = self.client.request(
            method, f"/v1/{path}", headers=bearer(self.tokens[role]), **options
        )
        assert reply.status_code == status if status else reply.is_success, reply.text
        return reply

    def get(self, path, role="analyst", **query):
        return self.call("GET", path, role, params=query).json()

    def rows(self, role="analyst", first=None, **query):
        return self.get("rates", role, **query, **{"from": first or ""})["rows"]

    def card(self, region="north", **query):
        cards = self.get("overview", **query)["cards"]
        return next(card for card in cards if card["region"] == region)

    def detect(self, days_ago=0):
        """Pack the counts, run a pass, and return the open episodes as (kind, region, device)."""
        age_counts(self.store, ago(0))
        run_pass(self.store, now=datetime.now(UTC) - timedelta(days_ago))
        episodes = self.get("alerts", state="open")["alerts"]
        return {(one["kind"], one["region"], one["device"]) for one in episodes}

    def device(self, name="k0", region="north", channel="kiosk"):
        device = Device(name=name, region=region, channel=channel)
        if self.store.devices.get(name) != device:
            register_device(self.store, device, None)
        return device

    def add(self, device, days, bins, model=None, **options):
        cells = simulated_cells(model or self.model, device, days, bins, **options)
        self.store.commit(change_to_count_cells(self.store, cells))

    def count(self, flagged, others, day=1, region="north", **options):
        """Exact numbers, so many days ago."""
        bins = np.zeros((1, len(self.model.bin_edges) + 1), int)
        bins[0, [0, -1]] = others, flagged
        self.add(self.device(f"{region}-k", region), [ago(day)], bins, **options)

    def simulate(
        self, prevalence, per_day=500, *, region="north", channel="kiosk", devices=5, shifts=0,
        last=1, model=None, **options,
    ):  # fmt: skip
        """One day for each prevalence, until `last` days ago. `shifts` is by device and day."""
        model, length = model or self.model, len(prevalence)
        days = [ago(last + back) for back in reversed(range(length))]
        shifts = np.zeros((devices, length)) + shifts + self.rng.normal(0, DAILY_WOBBLE, length)
        n = visitors(self.rng, np.ones((devices, length)) * per_day / devices, length)
        scores = SCORES.draw(self.rng, model.bin_edges, n, prevalence, shifts)
        for number, bins in enumerate(scores):
            device = self.device(f"{region}-{channel}-{number}", region, channel)
            self.add(device, days, bins, model, **options)

    def screen(self, score, *, audio=None, shadows=(), model=None, verdict=None, **fields):
        """Through the real scorer, with a model that gives this score. Return the screening."""

        def screener(model):
            answer = model.verdict(score, None if score is not None else "silent")
            answer = answer.model_copy(update=verdict or {})
            return SimpleNamespace(description=model, screen=lambda *_: answer)

        number = next(self.ids)
        audio = audio or wav(hiss(0.1, seed=number))
        visit = screening(audio, **{"id": f"visit-{number}", "device": "k0"} | fields)
        chosen = [(screener(model or self.model), False), *((screener(s), True) for s in shadows)]
        Scorer(self.store, SimpleNamespace(for_screening=lambda _: chosen)).handle(visit.pack())
        return SimpleNamespace(**dict(visit), key=visit.key, code=referral_code(visit.key))


def figures(rows, *names):
    return [tuple(row[name] for name in names or ("screened", "flagged")) for row in rows]

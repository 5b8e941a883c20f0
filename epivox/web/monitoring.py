"""These routes report readiness, and give metrics to Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol, get_args

from fastapi import APIRouter, Depends, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from epivox.errors import BusyError, UnavailableError
from epivox.store import Store
from epivox.store.base import ONLY
from epivox.store.records import Role
from epivox.surveillance import health
from epivox.surveillance.devices import last_heard
from epivox.surveillance.readiness import obstacles
from epivox.web import require


class WatchedQueue(Protocol):
    def waiting(self) -> int: ...

    def check(self) -> None: ...


def monitoring_routes(store: Store, queue: WatchedQueue | None = None) -> APIRouter:
    """Return the routes. A process that takes screenings also reports on its queue."""
    router, collector = APIRouter(), _Collector(store, queue)

    @router.get("/readyz", dependencies=[Depends(require(store, *get_args(Role)))])
    def ready() -> dict[str, str]:
        """Check that a screening sent now would be counted. If not, name the cause and its mend."""
        if found := obstacles(store, queue.check if queue else None):
            raise BusyError(". ".join(map(str, found)))
        return {"status": "ready"}

    monitor = Depends(require(store, "monitor", "analyst", "admin"))

    @router.get("/metrics", dependencies=[monitor], response_class=Response)
    def metrics() -> Response:
        """Return the metrics in Prometheus's text format."""
        text = generate_latest() + generate_latest(collector)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


@dataclass
class _Collector(Collector):
    store: Store
    queue: WatchedQueue | None

    def collect(self) -> Iterator[Metric]:
        store, now = self.store, self.store.clock.now()
        if self.queue:
            try:
                lag = self.queue.waiting()
                yield GaugeMetricFamily("epivox_queue_lag", "Messages not yet scored.", lag)
            except UnavailableError:
                lag = None
            yield GaugeMetricFamily("epivox_queue_up", "Whether it answers.", lag is not None)
        yield GaugeMetricFamily("epivox_workers", "Those alive.", len(health.live_workers(store)))
        meaning = "Accepted, and neither counted nor in the queue."
        yield GaugeMetricFamily("epivox_losses", meaning, store.losses.count())
        meaning = "Causes that keep screenings from being counted."
        yield GaugeMetricFamily("epivox_obstacles", meaning, len(obstacles(store)))

        by_bucket, total_s = health.latencies(store)
        edges = [*map(str, map(float, health.LATENCY_EDGES_S)), "+Inf"]
        buckets = list(zip(edges, accumulate(by_bucket), strict=True))
        meaning = "From a gateway's acceptance to the result."
        yield HistogramMetricFamily("epivox_latency_seconds", meaning, buckets, total_s)

        rejections = CounterMetricFamily("epivox_rejections", "Not scored.", labels=["reason"])
        for cause, count in health.rejections_by_cause(store).items():
            rejections.add_metric([cause], count)
        yield rejections

        meaning = "Since its latest heartbeat or screening."
        ages = GaugeMetricFamily("epivox_device_age_seconds", meaning, labels=["device"])
        for device, at in last_heard(store).items():
            if at:
                ages.add_metric([device], (now - at).total_seconds())
        yield ages

        if latest := store.latest_pass.get(ONLY):
            age_s = (now - latest.at).total_seconds()
            yield GaugeMetricFamily("epivox_detection_age_seconds", "Since the last pass.", age_s)

"""The client calls epivox's HTTP API. It needs no extra, so a kiosk uses it too."""

from epivox.client.dashboard import DashboardCalls
from epivox.client.gateway import GatewayCalls


class Client(GatewayCalls, DashboardCalls):
    """A client submits screenings to a running epivox, and reads its figures.

    `url` is the address of `epivox serve` or, in a cluster, of a gateway or a dashboard. The role
    of `token` decides which methods are allowed. Replies are plain dicts and lists.

    Every method blocks, and several threads may share a client. A request is made up to `tries`
    times while the service is busy or out of reach, and then raises `UnavailableError`. A request
    that is refused raises `InputError`.
    """

"""The fault run, on real Kafka and Redis and on `epivox serve`. It needs what `make test` installs.

python -m benchmarks.faults [--screenings 5000] [--seed 0] [--outage 1020] [--rounds N] [NAME...]
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.operations import disasters
from tests.operations.faults import HOOKED, Storm, counted, undisturbed, visits
from tests.support.deployments import Cluster, ReplicatedRedis, SingleMachine, ThreeBrokers
from tests.support.programs import kafka_broker, redis_server

DEPLOYMENTS = {  # each has its Kafka, its Redis, its number of rounds, and its disasters
    "serve": (None, None, 6, disasters.ON_ONE_MACHINE),
    "cluster": (kafka_broker, redis_server, 2, disasters.WITHOUT_REPLICAS),
    "replicated": (ThreeBrokers, ReplicatedRedis, 2, disasters.WITH_REPLICAS),
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("deployments", nargs="*", help=f"Default: {', '.join(DEPLOYMENTS)}.")
parser.add_argument("--screenings", type=int, default=5000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--outage", type=int, default=1020, help="Of the single Redis, in seconds.")
parser.add_argument("--rounds", type=int, help="How often each fault comes.")
options = parser.parse_args()
sent = visits(options.screenings, options.seed)
root = Path(tempfile.mkdtemp())
print(f"Logs: {root}", flush=True)


def folder(name):
    (root / name).mkdir()
    return root / name


def run(name):
    kafka, redis, rounds, its_disasters = DEPLOYMENTS[name]
    with ExitStack() as stack:
        if kafka:
            services = (
                stack.enter_context(one(folder(f"{name}-{one.__name__}"))) for one in (kafka, redis)
            )
            deployment = stack.enter_context(Cluster(folder(name), *services))
        else:
            deployment = stack.enter_context(SingleMachine(folder(name)))
        deployment.env |= HOOKED
        outage_s, started = options.outage * (name == "cluster"), time.monotonic()
        storm = Storm(deployment.start(), options.seed, 25, outage_s)
        answers, rates = storm.run(sent, options.rounds or rounds, its_disasters)
        unmended = [one for one in deployment.losses() if one["referral_code"]]
    before, lost = storm.counted_before_resending, storm.losses.total()
    print(
        f"{name}, in {time.monotonic() - started:.0f} s: of {len(sent)}, {before} counted and"
        f" {lost} reported as lost: {dict(storm.losses)}\n"
        f"  sent again: {counted(rates)} counted, {len(unmended)} still reported;"
        f" same results: {answers == calm[0]}; same rates: {rates == calm[1]}\n"
        f"  {storm.done.total()} faults: {dict(storm.done)}\n"
        f"  restarts: {dict(storm.restarts)}; replies: {dict(storm.sender.replies)}",
        flush=True,
    )
    return (answers, rates) == calm and before + lost == len(sent) and not unmended


with SingleMachine(folder("calm")) as machine:
    calm = undisturbed(machine.start(), sent)
passed = [run(name) for name in options.deployments or DEPLOYMENTS]
sys.exit(not all(passed))

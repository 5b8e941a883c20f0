"""The release runs this script, to give its store a simulated past through its own code.

python past.py SQLITE_FILE_OR_REDIS_URL
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from epivox.store.ageing import age_counts
from epivox.store.region_table import import_regions
from epivox.store.withdrawal import withdraw

from epivox.epi.simulation import Scores
from epivox.store.redis import RedisStore
from epivox.store.sqlite import SqliteStore
from epivox.streams.telephony.callers import caller_tokens
from tests.surveillance.agency import CLEAR, FLAG, Agency, ago

place = sys.argv[1]
store = RedisStore(place) if place.startswith("redis") else SqliteStore(Path(place))
import_regions(store, "code,parent,time_zone\nland,,\nnorth,land,\nsouth,land,America/Denver")
simulated_model = Scores.model


def recalibrated_model(*args):
    """The model is described as `lab recalibrate` does it, so that it keeps its prevalence."""
    model = simulated_model(*args, version="1+lab")
    tables = [table.model_copy(update={"auc": None}) for table in model.validation]
    return model.model_copy(update={"validation": tables})


Scores.model = recalibrated_model
with Agency(store) as agency:
    shadow = agency.publish(agency.model, shadow=True, version="2+lab")
    agency.simulate([0.01] * 100 + [0.12] * 12, devices=3)
    agency.simulate([0.02] * 40, 150, region="south", channel="telephone", devices=2)
    agency.simulate([0.01] * 20, model=shadow, devices=1)
    agency.simulate([0.01] * 5, last=450, devices=2)
    agency.count(15, 60, day=9, arrived=ago(4))
    age_counts(store, ago(0), set())
    agency.call("POST", "exclusions", json={"device": "south-telephone-0", "from": str(ago(6))})

    tested = [agency.screen(score).code for score in [FLAG, CLEAR] * 4]
    rows = (f"{code},{'pos' if number % 3 else 'neg'}" for number, code in enumerate(tested))
    agency.call("POST", "lab?model=simulated", content="\n".join(["referral_code,result", *rows]))
    withdraw(store, agency.screen(FLAG, recorded_at=datetime.now(UTC) - timedelta(2)).code)
    agency.screen(FLAG, recorded_at=datetime(1970, 1, 1, tzinfo=UTC))
    agency.screen(FLAG, callers=caller_tokens(store, "2025550177"))

    agency.detect()
    alert = agency.get("alerts")["alerts"][0]
    agency.call("PATCH", f"alerts/{alert['id']}", json={"acknowledged": True, "note": "Tests sent"})
print(tested[1])

"""This module sets up the log: text on a terminal, and elsewhere one JSON object per line."""

import json
import logging
import sys
from datetime import UTC, datetime


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(fields)


def start_logging(form: str | None) -> None:
    handler = logging.StreamHandler()
    if form == "json" or not (form or sys.stderr.isatty()):
        handler.setFormatter(_Json())
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(message)s")
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk must not print each record's arguments
    logging.getLogger("epivox").setLevel(logging.INFO)
    for client in "kafka", "aiokafka":  # they log every retry; an outage is logged here instead
        logging.getLogger(client).setLevel(logging.CRITICAL)

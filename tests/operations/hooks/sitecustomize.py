"""On PYTHONPATH, this file gives epivox's processes the faults that a test asks for."""

import os
import signal
import sys
import time
from pathlib import Path

DEADLY_SAMPLES = 12_345

if days := int(os.environ.get("DAYS_AHEAD", 0)):
    import time_machine

    time_machine.travel(time.time() + days * 86_400).start()

if {"worker", "epivox.cli.scorer"} & set(sys.orig_argv):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from epivox.model.densenet.screener import DenseNetScreener

    screen = DenseNetScreener.screen

    def screen_or_crash(self, recordings, *answers):
        if len(recordings[0][1]) == DEADLY_SAMPLES:
            os.kill(os.getpid(), signal.SIGSEGV)
        return screen(self, recordings, *answers)

    DenseNetScreener.screen = screen_or_crash

if "worker" in sys.orig_argv and (seconds := os.environ.get("POLL_INTERVAL_S")):
    from epivox.workers import faust_app

    faust_app._POLL_INTERVAL_S = int(seconds)

if "worker" in sys.orig_argv and (once := Path(os.environ.get("IGNORE_TOPIC_ONCE", ""))).is_file():
    from faust.assignor.partition_assignor import PartitionAssignor

    # Faust does this when it asks a restarting broker, and never looks at the topic again.
    once.unlink()
    PartitionAssignor._get_copartitioned_groups = lambda *_: {}

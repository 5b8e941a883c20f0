"""On PYTHONPATH, this gives a wrong clock, a recording that crashes, and a short poll."""

import os
import signal
import sys
import time

DEADLY_SAMPLES = 12_345

if days := int(os.environ.get("DAYS_AHEAD", 0)):
    import time_machine

    time_machine.travel(time.time() + days * 86_400).start()

if {"worker", "epivox.cli.scorer"} & set(sys.orig_argv):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from epivox.model.densenet.screener import DenseNetScreener

    screen = DenseNetScreener.screen

    def screen_or_crash(self, recordings):
        if len(recordings[0][1]) == DEADLY_SAMPLES:
            os.kill(os.getpid(), signal.SIGSEGV)
        return screen(self, recordings)

    DenseNetScreener.screen = screen_or_crash

if "worker" in sys.orig_argv and (seconds := os.environ.get("POLL_INTERVAL_S")):
    from epivox.workers import faust_app

    faust_app._POLL_INTERVAL_S = int(seconds)

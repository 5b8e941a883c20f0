"""How often the recording flow would turn real recordings down, and how it counts their speech.

python benchmarks/recording_attempts.py MANIFEST_OR_SOUND...

A sound file, such as music, is repeated for a minute and offered as speech.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.audio.speech import SpeechSettings, find_activity
from epivox.streams.visit.recording_attempt import RecordingAttempt
from epivox.streams.visit.script import Step
from epivox.tables import Columns, read_table

paths = list(map(Path, sys.argv[1:]))
for path in (one for one in paths if one.suffix != ".csv"):
    attempt = RecordingAttempt(Step(task="speech", wanted_s=12.5, least_s=3), RATE_HZ, True)
    attempt.add(np.resize(read_audio(path), 60 * RATE_HZ).tobytes())
    print(f"{path.name}: {attempt.fault or 'kept'} after {attempt.seconds:.0f} s")

for manifest in (one for one in paths if one.suffix == ".csv"):
    faults, ratios = defaultdict(Counter), defaultdict(list)
    for _, row in read_table(manifest).rows(Columns({"path": (), "task": ()})):
        task, pcm = row["task"], read_audio(manifest.parent / row["path"])
        attempt = RecordingAttempt(Step(task=task, wanted_s=1000, least_s=0), RATE_HZ, True)
        attempt.add(pcm.tobytes())
        faults[task]["kept" if attempt.fault == "short" else attempt.fault] += 1
        heard = pcm[: round(attempt.seconds * RATE_HZ)]
        if attempt.fault == "short" and (seconds := find_activity(heard, SpeechSettings()).seconds):
            ratios[task].append(attempt.speech_s / seconds)
    for task, counts in faults.items():
        low, median, high = np.quantile(ratios[task] or [np.nan], [0.05, 0.5, 0.95])
        print(f"{manifest.parent.name} {task}: {dict(counts)}")
        print(f"  seconds against the scorer's: {median:.2f} (90 % in {low:.2f} to {high:.2f})")

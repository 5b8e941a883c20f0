"""What the shipped U-Net gains on speakers and noises that it was not trained on, and its cost.

python -m benchmarks.separator CORPORA
"""

import sys
import time
from pathlib import Path

import numpy as np

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.model.densenet.manifest import SEPARATOR
from epivox.model.densenet.preprocess import Preprocessing, Preprocessor
from tests.support.builders import si_sdr

# Training took the ESC-10 sources whose numbers start with 1 to 3, and two other pieces of music.
_KINDS = (
    "baby_cry",
    "chainsaw",
    "clock_tick",
    "dog_bark",
    "fire_crackling",
    "rain",
    "rooster",
    "sea",
)
UNSEEN = {kind: f"noise/{kind}*-1-[4-9]*" for kind in _KINDS} | {"song": "music/Karissa*.ogg"}
VOICES = {
    "LibriSpeech readers": "long-speech/*.flac",
    "Coswara counting": "coswara/audio/*/counting*",
    "Coswara vowels": "coswara/audio/*/vowel*",
    "Coswara coughs": "coswara/audio/*/cough*",
}


def load(corpora, pattern):
    return [read_audio(path).astype(np.float32) for path in sorted(corpora.glob(pattern))]


def main(corpora):
    rng = np.random.default_rng(0)
    unet = Preprocessor(Preprocessing(separate=True), SEPARATOR.read_bytes())
    denoiser = Preprocessor(Preprocessing(denoise=True), None)
    noises = {name: load(corpora, pattern) for name, pattern in UNSEEN.items()}
    print("Mean SI-SDR gain in dB at 0 to 5 dB SNR; median SI-SDR of clean sound after the stage")
    for title, pattern in VOICES.items():
        whole = [voice for voice in load(corpora, pattern) if voice.any()]
        size = 10 * RATE_HZ
        voices = [v[at : at + size] for v in whole for at in range(0, max(1, len(v) - size), size)]
        for stage, name in (unet, "U-Net"), (denoiser, "denoiser"):
            gains = {noise: [] for noise in noises}
            for voice in voices:
                for noise, clips in noises.items():
                    clip = clips[rng.integers(len(clips))]
                    sound = np.zeros(1)
                    while not sound.std():  # some clips are padded with silence
                        sound = np.resize(np.roll(clip, rng.integers(len(clip))), len(voice))
                    mixed = voice + sound * voice.std() / sound.std() / 10 ** rng.uniform(0, 0.25)
                    gains[noise].append(si_sdr(stage.clean(mixed), voice) - si_sdr(mixed, voice))
            with np.errstate(divide="ignore"):
                kept = np.median([si_sdr(stage.clean(voice), voice) for voice in voices])
            each = ", ".join(f"{noise} {np.mean(values):.1f}" for noise, values in gains.items())
            print(f"{title}, {name}: {np.mean([*gains.values()]):.1f} ({each}); clean {kept:.0f}")

    speech = load(corpora, VOICES["LibriSpeech readers"])[0][: 30 * RATE_HZ]
    for stage, name in (unet, "U-Net"), (denoiser, "denoiser"):
        times = []
        for _ in range(30):
            start = time.process_time()
            stage.clean(speech)
            times.append(time.process_time() - start)
        print(f"{name}, with its transforms: {1000 * np.median(times):.0f} ms of CPU per 30 s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

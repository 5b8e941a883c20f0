"""This module builds and trains the U-Net that tells a voice from its background."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import soxr
import torch
from torch import Tensor, nn
from tqdm import trange

from epivox.audio import RATE_HZ, Floats, Pcm
from epivox.audio.clean import BANDS, Spectra, band_levels, band_shapes, stft
from epivox.messages import Task
from epivox.model.datasets.corpus import random_window
from epivox.model.densenet.training.network import export, mixed_precision
from epivox.model.densenet.training.sounds import Sounds

_WIDTHS = (16, 32, 48, 64)
_BATCH = 12
# Vowels and coughs are drawn often enough to be kept, but not so often that noise passes for them.
_SHARES = {"vowel": 0.4, "cough": 0.2}
_CLIP = 159 * 256  # 160 frames, about 2.5 s


class UNet(nn.Module):
    """This turns `band_levels` into a mask. Both are clips by frames by bands."""

    def __init__(self) -> None:
        super().__init__()
        first, last = _WIDTHS[0], _WIDTHS[-1]
        self.enter = _block(3, first, stride=(1, 2))
        # A learned offset for each band tells the convolutions at which pitch they are.
        self.place = nn.Parameter(torch.zeros(first, 1, BANDS // 2))
        self.down = nn.ModuleList(_block(a, b, stride=(2, 2)) for a, b in pairwise(_WIDTHS))
        self.context = nn.ModuleList(_block(last, last, dilation=(d, 1)) for d in (1, 3, 9))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(_WIDTHS))
        self.up = nn.ModuleList(_block(a, a) for a in _WIDTHS[:-1])
        self.leave = nn.Conv2d(first, 2, 1)

    def forward(self, levels: Tensor) -> Tensor:
        # What a band holds all the time is likelier to be background.
        floor = -torch.log(torch.exp(-4 * levels).mean(1, keepdim=True)) / 4
        usual = levels.mean(1, keepdim=True)
        x = self.enter(torch.stack([levels, levels - floor, levels - usual], 1)) + self.place
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for context in self.context:
            x = x + context(x)
        for depth, skip in reversed(list(enumerate(skips))):
            wide = nn.functional.interpolate(self.narrow[depth](x), scale_factor=2.0)
            x = self.up[depth](wide + skip)
        mask: Tensor = self.leave(x).permute(0, 2, 3, 1).flatten(2).float().sigmoid()
        return mask


def train_separator(
    voices: Sequence[tuple[Task, Pcm]], backgrounds: Sequence[Sequence[Pcm]], steps: int, seed: int
) -> bytes:
    """Train the U-Net to maximise the ratio of voice to error, and return its ONNX graph.

    Hoarse voices are targets too, roughness and all.
    """
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    sounds = Sounds(backgrounds, rng)
    chances = np.array([min(len(pcm), 20 * RATE_HZ) * _SHARES.get(t, 1.0) for t, pcm in voices])
    network = UNet().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps, pct_start=0.1)
    shapes = torch.tensor(band_shapes())
    for _ in (bar := trange(steps, desc="Training", mininterval=5)):
        chosen = rng.choice(len(chances), _BATCH, p=chances / chances.sum())
        pairs = [_pair(voices[i][1], sounds, rng) for i in chosen]
        levels, mixed, voice = (torch.tensor(np.stack(part)) for part in zip(*pairs, strict=True))
        with mixed_precision(levels.device):
            bands = network(levels)
        mask = (bands @ shapes).unsqueeze(-1)
        mixed, voice = torch.view_as_real(mixed), torch.view_as_real(voice)
        error = (mask * mixed - voice).square().sum((1, 2, 3)) / voice.square().sum((1, 2, 3))
        loss = 10 * torch.log10(error + 3e-3).mean()  # 25 dB is good enough
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimizer.step()
        schedule.step()
        bar.set_postfix_str(f"{-loss.item():.1f} dB", refresh=False)
    frames = 8 * torch.export.Dim("eighths", min=2)
    return export(network, torch.zeros(1, 64, BANDS), {1: frames})


def _pair(pcm: Pcm, sounds: Sounds, rng: np.random.Generator) -> tuple[Floats, Spectra, Spectra]:
    """Mix a voice with noise. Return the mixture's levels, its spectra, and the voice's spectra.

    Levels are frames by bands, and spectra are frames by frequencies. The few voices at hand are
    made many by changing their speed, room and microphone.
    """
    rate_hz = 500 * rng.integers(25, 40)
    samples = soxr.resample(random_window(pcm, _CLIP, rng).astype(np.float32), RATE_HZ, rate_hz)
    voice, samples = np.zeros(_CLIP, np.float32), samples[:_CLIP]
    at = rng.integers(_CLIP - len(samples) + 1)
    voice[at : at + len(samples)] = samples
    voice += rng.normal(0, 1, _CLIP)
    wanted = stft(sounds.room(voice).astype(np.float32)) * sounds.microphone(257, spread_db=6)
    if rng.random() < 0.5:  # clinic recordings are dull: many microphones make far more of an s
        rise_db = np.interp(np.arange(257), [rng.uniform(30, 100), 150], [0, rng.uniform(0, 22)])
        wanted *= (10 ** (rise_db / 20)).astype(np.float32)
    noise = sounds.background(_CLIP)
    if rng.random() < 0.3:
        noise += sounds.background(_CLIP) * rng.random()
    unwanted = stft(sounds.room(noise).astype(np.float32)) * sounds.microphone(257, spread_db=9)
    if rng.random() < 0.6:  # noise with the voice's own spectrum, which no fixed filter removes
        unwanted *= (_envelope(wanted) / _envelope(unwanted)) ** np.float32(rng.uniform(0.4, 1))
    snr_db = rng.uniform(-3, 10) if rng.random() < 0.88 else rng.uniform(10, 50)
    gain = (
        np.linalg.norm(wanted) / max(float(np.linalg.norm(unwanted)), 1e-6) * 10 ** (-snr_db / 20)
    )
    mixed = wanted + unwanted * np.float32(gain)
    return band_levels(mixed), mixed, wanted


def _envelope(spectra: Spectra) -> Floats:
    power = np.convolve((np.abs(spectra) ** 2).mean(axis=0), np.hanning(25), "same")
    return np.asarray(np.sqrt(power + 1e-4 * power.max() + 1e-12), np.float32)


def _block(
    inputs: int, outputs: int, stride: tuple[int, int] = (1, 1), dilation: tuple[int, int] = (1, 1)
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

"""The yardstick: the published recipe, as a competent user would assemble it from stock parts."""

import io

import librosa
import noisereduce
import numpy as np
import timm
import torch
import webrtcvad

from epivox.model.densenet.runtime import Graph
from epivox.model.densenet.training.network import export

RATE, SEGMENT, FRAME = 16_000, 40_000, 480


def densenet():
    torch.set_num_threads(1)
    return timm.create_model("densenet121.tv_in1k", pretrained=True, num_classes=2).eval()


def eager():
    return torch.inference_mode()(densenet())


def onnx_fp32():
    graph = Graph(export(densenet(), torch.zeros(2, 3, 128, 250), {0: "segments"}))
    return lambda images: torch.from_numpy(graph(images.numpy()))


def image(segment):
    channels = []
    for window, hop in (400, 160), (800, 400), (1600, 800):
        mel = librosa.feature.melspectrogram(
            y=segment, sr=RATE, n_fft=1600, win_length=window, hop_length=hop, n_mels=128
        )
        logs = torch.from_numpy(np.log(mel + 1e-6))[None, None]
        channels.append(torch.nn.functional.interpolate(logs, (128, 250), mode="bilinear")[0])
    return torch.cat(channels)


def screen(network, file):
    """From a file's bytes to the majority vote. What is left after the last segment is dropped."""
    samples, _ = librosa.load(io.BytesIO(file), sr=RATE)
    samples = noisereduce.reduce_noise(y=samples, sr=RATE)
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    vad, pcm = webrtcvad.Vad(2), (frames * 32767).astype(np.int16)
    speech = frames[[vad.is_speech(frame.tobytes(), RATE) for frame in pcm]].ravel()
    segments = np.resize(speech, (max(1, len(speech) // SEGMENT), SEGMENT))
    votes = network(torch.stack([image(segment) for segment in segments])).argmax(dim=1)
    return votes.float().mean().item() > 0.5

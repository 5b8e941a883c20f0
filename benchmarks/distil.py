"""Distil the speech encoder into a DenseNet, to compare that with scoring beside the encoder.

The student learns, on SVD and everyday speech, the directions in the encoder's features that tell
one voice from another whatever the room. It never hears PVQD, and learns no label.

python -m benchmarks.distil CORPORA STUDENT.safetensors
recipes/rebuild.sh hoarseness CORPORA --out MODEL --keep-folds FOLDS --weights STUDENT.safetensors \
    --set with_encoder=false --set blocks=2 --set copies_per_s=1
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from tqdm import trange

from benchmarks.out_of_fold import examples
from epivox.audio.mel import whisper_log_mel
from epivox.model.datasets.corpus import read_backgrounds
from epivox.model.densenet.manifest import ENCODER
from epivox.model.densenet.runtime import Graph
from epivox.model.densenet.training.copies import Copier
from epivox.model.densenet.training.recipe import DENSENET, FROZEN
from epivox.model.densenet.training.study import Study, Unlabelled
from epivox.progress import parallel

DIRECTIONS, STEPS, BATCH = 128, 1500, 32


def lessons(corpora):
    """Return an image of each copy of each recording, and what the teacher makes of it."""
    unlabelled = Unlabelled(
        backgrounds=read_backgrounds([f"{corpora}/noise/*-1-[123]*", f"{corpora}/music"]),
        rooms=read_backgrounds([f"{corpora}/rooms/phone_[!m]*"])[0],
        everyday=examples(corpora, "everyday", "sentence"),
    )
    study = Study(
        examples(corpora, "svd", "sentence"), ["laryngitis"], ["sentence"], FROZEN, unlabelled
    )
    copier, teacher = Copier(study, FROZEN), Graph(ENCODER.read_bytes())
    copies = list(copier.voices())

    def lesson(number):
        if (segments := copier.segments(copies[number], np.random.default_rng(number))) is None:
            return None
        image, features = (
            copier.preprocessor.images(segments[:1]),
            teacher(whisper_log_mel(segments[:1])),
        )
        return image[0], features[0], study.people[copies[number].source]

    found = filter(None, parallel(lesson, range(len(copies)), "Teacher"))
    images, features, people = map(np.array, zip(*found, strict=True))
    voices = LinearDiscriminantAnalysis(n_components=DIRECTIONS).fit_transform(features, people)
    return torch.tensor(images), torch.tensor(voices / voices.std(), dtype=torch.float32)


def main(corpora, out):
    images, targets = lessons(corpora)
    torch.manual_seed(0)
    whole = timm.create_model(DENSENET, pretrained=True)
    layers = [*list(whole.features)[:6], whole.features.transition2.norm]
    pooling = [torch.nn.AdaptiveAvgPool2d((4, 1)), torch.nn.Flatten()]
    student = torch.nn.Sequential(*layers, *pooling, torch.nn.Linear(4 * 512, DIRECTIONS))
    student.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(student.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=STEPS)
    for _ in (bar := trange(STEPS, desc="Student", mininterval=5)):
        batch = torch.randint(len(images), [BATCH])
        loss = (student((images[batch] + 3) / 3) - targets[batch]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        bar.set_postfix_str(f"loss {loss.item():.3f}", refresh=False)
    save_file({name: value.contiguous() for name, value in whole.state_dict().items()}, out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

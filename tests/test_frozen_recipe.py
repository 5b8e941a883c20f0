"""The default recipe for speech: heads on a frozen DenseNet and speech encoder."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch.nn import functional

from epivox.audio import RATE_HZ
from epivox.audio.mel import whisper_log_mel
from epivox.audio.speech import SpeechSettings, cut_segments
from epivox.errors import InputError
from epivox.model.datasets.manifest import read_manifests
from epivox.model.densenet.manifest import ENCODER, read_densenet
from epivox.model.densenet.runtime import Graph
from epivox.model.densenet.training.copies import Copier, Copy
from epivox.model.densenet.training.encoder import Encoder, export_encoder, load_encoder
from epivox.model.densenet.training.recipe import COUGHS, FROZEN, TUNED, choose_recipe
from epivox.model.densenet.training.study import Study, Unlabelled
from epivox.model.densenet.training.surroundings import Surroundings
from epivox.model.provenance import read_provenance
from tests.support.builders import hiss, speak, wav
from tests.support.programs import epivox

LANGUAGES = "cy", "de", "es", "fa"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Labelled voices, unlabelled ones, a room, and a backbone that needs no download."""
    folder = tmp_path_factory.mktemp("frozen")

    def write(name, head, seeds, cells):
        for seed in seeds:
            (folder / f"{seed}.wav").write_bytes(wav(speak(seed)[seed * 777 :][: 3 * RATE_HZ]))
        rows = [f"{seed}.wav,P{seed},sentence,{cells(seed)}" for seed in seeds]
        (folder / name).write_text("\n".join([f"path,person,task,{head}", *rows]))

    def traits(seed):
        return f"{seed + 4},{'FM'[seed % 4 // 2]},{LANGUAGES[seed // 4 % 4].upper()}"

    write("list.csv", "label", range(16), lambda seed: ("healthy", "rough")[seed % 2])
    write("everyday.csv", "Age,Sex,Language", range(16, 48, 2), traits)
    write("new.csv", "Age,Sex,Language", range(52, 60), lambda n: f"{n},{'FM'[n % 2]},cy")
    (folder / "rooms").mkdir()
    (folder / "rooms" / "hall.wav").write_bytes(wav(hiss(0.2) * np.geomspace(1e-4, 1e-8, 3200) / 2))
    torch.manual_seed(0)
    save_file(timm.create_model("densenet121").state_dict(), folder / "densenet.safetensors")
    return folder


def train(folder, options, **more):
    line = f"train densenet list.csv --weights densenet.safetensors --set folds=2 {options}"
    return epivox(*line.split(), cwd=folder, **more)


def test_a_user_trains_with_everyday_speech_and_sees_who_is_flagged(folder):
    offline = {"HF_HUB_OFFLINE": "1"}
    options = "--out mine --everyday everyday.csv --rooms rooms --keep-folds folds"
    card = train(folder, options, env=offline).stdout
    assert "| Everyone | 16 |" in card
    model = read_densenet(folder / "mine")
    assert model.weights.encoder == ENCODER.read_bytes()
    [table] = model.manifest.description.validation
    assert (sum(table.negatives + table.positives) + table.unusable, table.local) == (16, False)
    records = [read_provenance(folder / "folds" / k) for k in "01"]
    first, second = ({n for n in range(60) if one.has_person(f"p{n}")} for one in records)
    assert (len(first | second), first & second) == (32, set())

    def evaluate(manifest, **more):
        line = f"evaluate {manifest} --everyday --model mine --no-simulate"
        return epivox(*line.split(), cwd=folder, **more)

    assert "trained on 16 of these people" in evaluate("everyday.csv", check=False).stderr
    summary = evaluate("new.csv").stdout
    assert all(row in summary for row in ("age 45 to under 60 years", "sex male", "language cy"))
    flags = json.loads((folder / "evaluation/report.json").read_text())["negatives_flagged"]
    smooth, rough = (flags["sex"][sex]["flagged"]["value"] for sex in ("female", "male"))
    assert smooth <= 0.25 < 0.75 <= rough  # the odd seeds, which are rough, were listed as male


def test_fine_tuning_does_not_quietly_ignore_everyday_speech(folder):
    done = train(folder, "--out tuned --everyday everyday.csv --steps 10", check=False)
    assert "--recipe frozen" in done.stderr


def test_a_language_is_held_out_whole_and_babble_stays_within_its_fold(folder, monkeypatch):
    recipe = FROZEN.changed({"folds": 2})
    everyday = Unlabelled(everyday=read_manifests([folder / "everyday.csv"], everyday=True))
    study = Study(read_manifests([folder / "list.csv"]), ["rough"], ["sentence"], recipe, everyday)
    languages = np.array([one.language for one in study.examples])
    assert [len(set(study.fold[languages == one])) for one in LANGUAGES] == [1] * 4
    assert set(study.fold[study.everyday]) == {0, 1}

    crowd = SimpleNamespace()
    monkeypatch.setattr(
        Surroundings, "hear", lambda self, pcm, _: vars(crowd).update(vars(self)) or pcm
    )
    copier = Copier(study, recipe)
    copier.segments(Copy("degraded", study.fold[0], 0), np.random.default_rng(0))
    heard = [any(audio is one for one in crowd.bystanders) for audio in study.audio]
    assert heard == (study.everyday & (study.fold == study.fold[0])).tolist()


@pytest.mark.parametrize(
    ("tasks", "settings", "recipe"),
    [
        (["speech", "sentence"], ["seed", "penalty"], FROZEN),
        (["speech"], ["steps"], TUNED),
        (["vowel"], [], TUNED),
        (["cough"], [], COUGHS),
    ],
)
def test_the_default_recipe_follows_the_tasks_and_the_options(tasks, settings, recipe):
    assert choose_recipe("default", tasks, settings) is recipe


@given(st.integers(1, 400), st.integers(0, 10), st.none() | st.integers(1, 6))
def test_segments_leave_out_no_more_than_they_may(length, spare, most):
    settings = SpeechSettings(rate_hz=1, segment_s=25, spare_s=spare, most_segments=most)
    segments = cut_segments(np.arange(length, dtype=np.float32), settings)
    assert 1 <= len(segments) <= (most or length // 25 + 1)
    assert length - len(np.unique(segments)) <= spare or len(segments) == most


def test_whispers_spectrogram_has_its_bands_and_its_scale():
    tone = np.sin(2 * np.pi * 1000 * np.arange(RATE_HZ) / RATE_HZ).astype(np.float32)
    [mel] = whisper_log_mel(tone[np.newaxis])
    assert (mel.shape, mel[:, 50].argmax()) == ((80, 100), 26)
    # From librosa's melspectrogram, with Whisper's sizes and scaling
    assert (mel[26, 50], mel.min()) == pytest.approx((1.5902, 1.5902 - 2), abs=1e-3)


def test_the_exported_encoder_computes_whispers_blocks(tmp_path):
    """The reference is torch's own convolution and transformer layer, with random weights."""
    torch.manual_seed(0)
    convolutions = [torch.nn.Conv1d(80, 128, 3, 1, 1), torch.nn.Conv1d(128, 128, 3, 2, 1)]
    weights = Encoder(128).state_dict() | {"embed_positions.weight": torch.randn(1500, 128) / 9}
    for number, layer in enumerate(convolutions, 1):
        weights |= {f"conv{number}.{key}": one for key, one in layer.state_dict().items()}
    save_file(
        {f"model.encoder.{k}": one for k, one in weights.items()}, tmp_path / "model.safetensors"
    )
    encoder = load_encoder(str(tmp_path))
    graph = Graph(export_encoder(encoder))

    for seconds in 1, 2.5:
        mel = whisper_log_mel(speak()[np.newaxis, : round(seconds * RATE_HZ)] / np.float32(32768))
        with torch.no_grad():
            tokens = functional.gelu(
                convolutions[1](functional.gelu(convolutions[0](torch.tensor(mel))))
            )[0].T
            outputs = [tokens + weights["embed_positions.weight"][: len(tokens)]]
            outputs += [as_torchs_layer(encoder.layers[0])(outputs[-1])]
            outputs += [as_torchs_layer(encoder.layers[1])(outputs[-1])]
        power = (10 ** (4 * mel[0])).sum(axis=0).reshape(-1, 2).sum(axis=1)
        loud = torch.cat(outputs[1:], dim=1).numpy()[np.argsort(-power)[: len(power) // 2]]
        assert graph(mel)[0] == pytest.approx(np.r_[loud.mean(axis=0), loud.std(axis=0)], abs=0.02)

    with pytest.raises(InputError, match="as a Whisper model"):
        load_encoder(str(tmp_path.parent))


def as_torchs_layer(block):
    layer = torch.nn.TransformerEncoderLayer(128, 2, 512, 0, "gelu", norm_first=True)
    query, key, value, layer.self_attn.out_proj = block.self_attn.values()
    layer.self_attn.in_proj_weight.data = torch.cat([query.weight, key.weight, value.weight])
    layer.self_attn.in_proj_bias.data = torch.cat([query.bias, torch.zeros(128), value.bias])
    layer.linear1, layer.linear2 = block.fc1, block.fc2
    layer.norm1, layer.norm2 = block.self_attn_layer_norm, block.final_layer_norm
    return layer

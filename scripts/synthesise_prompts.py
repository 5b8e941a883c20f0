"""Record a folder's prompts with a synthetic voice. Needs `pip install piper-tts` and ffmpeg.

python scripts/synthesise_prompts.py VOICE.onnx FOLDER [KEY...]

Without keys, it records each text that the folder's recordings.toml does not hold already.
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

from piper import PiperVoice, SynthesisConfig


def read(path: Path) -> dict:
    return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}


model, folder, *keys = sys.argv[1:]
voice = PiperVoice.load(model)
prompts, record = read(Path(folder, "prompts.toml")), Path(folder, "recordings.toml")
texts, said = prompts["spoken"] | prompts["telephone"], read(record).get("texts", {})
pause = bytes(voice.config.sample_rate // 4 * 2)
for key in keys or [key for key in texts if said.get(key) != texts[key]]:
    sentences = voice.synthesize(texts[key], SynthesisConfig(volume=0.6))
    encode = f"ffmpeg -v error -y -f s16le -ar {voice.config.sample_rate} -i - -ar 16000 -b:a 20k"
    subprocess.run(
        [*encode.split(), "-bitexact", Path(folder, f"{key}.opus")],
        input=b"".join(sentence.audio_int16_bytes + pause for sentence in sentences),
        check=True,
    )
    said[key] = texts[key]
    print(key)

lines = ["# This is the text that each recording holds.", "version = 1", "", "[texts]"]
lines += [f"{key} = {json.dumps(said[key], ensure_ascii=False)}" for key in texts if key in said]
record.write_text("\n".join(lines) + "\n", encoding="utf-8")

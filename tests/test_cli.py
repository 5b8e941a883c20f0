import json
import os

import pytest

from epivox.cli.settings import load_settings
from epivox.errors import InputError
from tests.support.programs import epivox


def test_screen_gives_a_line_per_file_and_goes_on_past_bad_ones(generated, tmp_path):
    (tmp_path / "text.wav").write_text("hello")
    files = ["./text.wav", "absent.wav", str(generated[6])]
    done = epivox("screen", "--json", *files, cwd=tmp_path, check=False)
    text, absent, good = lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["path"] for line in lines] == files
    assert "not audio" in text["reason"]
    assert "No such file" in absent["reason"]
    assert (good["model"], good["outcome"], good["reason"]) == ("hoarseness", "not_flagged", None)
    assert done.returncode == 1


def test_screen_answers_alike_from_several_processes(generated, tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9.wav")
    odd.write_bytes(generated[0].read_bytes())
    files = *generated, odd, "absent.wav", *generated[:3]
    one, several = (epivox("screen", "--json", *files, "--jobs", n, check=False) for n in (1, 4))
    assert len(several.stdout.splitlines()) == len(files)
    assert (several.stdout, several.returncode) == (one.stdout, 1)
    refused = epivox("screen", *files, "--jobs", 4, "--task", "vowel", check=False)
    assert refused.stderr.startswith("epivox: no model here takes vowel")


def test_screen_leaves_nothing_in_the_home_folder(generated, tmp_path):
    """ONNX Runtime's telemetry would store an identifier there."""
    epivox("screen", generated[0], env={"HOME": str(tmp_path), "CI": ""})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("screen x --model nothing", "not a shipped model"),
        ("screen x --task vowel", "no model here takes vowel"),
        ("screen x --model hoarseness --model hoarseness", "twice"),
        ("device add a --region a/b", "region"),
        ("device add a --region r --timezone Mars", "timezone"),
        ("send x", "--token"),
        ("send x --token t --url example", "https://"),
        ("worker", "EPIVOX_REDIS_URL"),
    ],
)
def test_mistakes_get_one_line_with_the_cause(args, cause, tmp_path):
    done = epivox(*args.split(), env={"EPIVOX_DATA": str(tmp_path)}, check=False)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert cause in line


def test_a_second_serve_on_the_same_data_is_refused(single_machine):
    assert "another epivox" in single_machine.cli("serve", "--port", 0, check=False).stderr


def test_replacing_a_device_revokes_its_token(single_machine, generated):
    old = single_machine.add_device("lost", "lost")
    add = ["device", "add", "lost", "--region", "lost"]
    assert "--replace" in single_machine.cli(*add, check=False).stderr
    new = single_machine.cli(*add, "--replace").stdout.strip()
    audio = generated[0].read_bytes()
    assert [single_machine.post(token, audio).status_code for token in (old, new)] == [401, 202]


def test_send_reports_a_refused_file_and_sends_the_rest(single_machine, generated):
    token = single_machine.add_device("mixed", "mixed")
    options = ["--url", single_machine.gateway, "--token", token]
    done = single_machine.cli("send", __file__, generated[0], *options, check=False)
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["refused:", "accepted,"]
    assert done.returncode == 1


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "epivox.toml").write_text('port = 1\ntopic = "file"\npartitions = 3')
    monkeypatch.setenv("EPIVOX_PORT", "2")
    monkeypatch.setenv("EPIVOX_TOPIC", "variable")
    monkeypatch.setenv("EPIVOX_KAFKA", "a:1, b:2")
    found = load_settings(port=3, host=None)
    assert (found.port, found.topic, found.partitions) == (3, "variable", 3)
    assert (found.host, found.kafka) == ("127.0.0.1", ["a:1", "b:2"])

    (tmp_path / "epivox.toml").write_text("prot = 1")
    with pytest.raises(InputError, match="prot"):
        load_settings()

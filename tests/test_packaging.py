import os
import shutil
import subprocess
import sys

import pytest

from tests.support.deployments import SingleMachine
from tests.support.programs import COMPOSE, ROOT, epivox, program


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(params=["wheel", "git"])
def requirement(request, tmp_path):
    """Both are built from a repository of the working tree, without what git ignores."""
    repo = tmp_path / "repo"
    git = [program("git"), "-C", repo, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    shutil.copytree(
        ROOT, repo, ignore=shutil.ignore_patterns(".venv*", ".git", ".tools", ".*cache")
    )
    for command in ["init"], ["add", "."], ["commit", "-m", "test"]:
        run(*git, *command)
    if request.param == "git":
        return f"epivox[server] @ git+file://localhost{repo}"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repo)
    return f"{next(tmp_path.glob('*.whl'))}[server]"


def test_an_install_outside_the_checkout_serves_and_scores(requirement, tmp_path, voice, page):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", requirement)
    assert "torch" not in run(venv / "bin/pip", "list")

    with SingleMachine(tmp_path, [venv / "bin/epivox"]) as machine:
        token = machine.start().add_device("clinic", "north")
        [answer] = machine.answers(token, machine.send(token, [voice]))
        assert 0 < answer["results"][0]["score"] < 1
        page.goto(machine.printed_link)
        page.locator("[data-region=north]").first.wait_for()
        assert '".[kiosk]"' in machine.cli("kiosk", check=False).stderr
        assert '".[cluster]"' in machine.cli("worker", check=False).stderr
        assert (
            '".[train]"' in machine.cli("train", "densenet", "x", "--out", "y", check=False).stderr
        )


def test_a_kiosk_is_small(tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "-c", ROOT / "constraints.txt", f"{ROOT}[kiosk]")
    installed = run(venv / "bin/pip", "list")
    assert not [name for name in ("torch", "kafka", "uvicorn", "numpy") if name in installed]
    assert sum(path.lstat().st_size for path in venv.rglob("*")) < 100e6
    for args, cause in [("kiosk", "--token"), ("kiosk --check --microphone none", "--list")]:
        done = epivox(*args.split(), command=[venv / "bin/epivox"], check=False)
        assert cause in done.stderr


def test_compose_is_valid_and_needs_its_passwords(tmp_path):
    (tmp_path / "empty").touch()
    command = [program("docker-compose"), "--env-file", tmp_path / "empty", "config", "-q"]
    passwords = {"REDIS_PASSWORD": "a", "GRAFANA_PASSWORD": "b"}
    run(*command, cwd=ROOT, env=os.environ | passwords)
    for name in passwords:
        with pytest.raises(AssertionError, match=name):
            run(*command, cwd=ROOT, env=os.environ | passwords | {name: ""})


def test_compose_publishes_only_the_web_servers_on_loopback():
    ports = {name: service["ports"] for name, service in COMPOSE.items() if "ports" in service}
    assert set(ports) == {"gateway", "dashboard", "grafana"}
    assert all(port.startswith("127.0.0.1:") for listed in ports.values() for port in listed)
    assert all({"restart", "healthcheck"} <= set(service) for service in COMPOSE.values())

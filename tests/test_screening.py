import shutil
import subprocess
import sys

import pytest

from epivox.errors import InputError
from epivox.model.file_screening import screen_files
from epivox.model.folder import SHIPPED
from epivox.screening import screen


def test_one_file_gets_the_verdict_that_it_gets_among_many(generated, tmp_path):
    files = [*map(str, generated), *[str(tmp_path / "absent.wav")] * 2]
    *readable, _, absent = screen_files(files, "speech", ["hoarseness", "covid-cough"], jobs=4)
    verdicts = [screen(path) for path in generated]
    assert [[verdict for verdict, _ in one.answers] for one in readable] == [[v] for v in verdicts]
    assert 0 < verdicts[0].score < 1
    assert (verdicts[-2].outcome, verdicts[-2].reason) == ("unusable", "silent")
    assert (absent.readable, absent.answers[0][0].outcome) == (False, "unusable")


def test_a_model_is_loaded_once(generated, tmp_path):
    copy = shutil.copytree(SHIPPED / "hoarseness", tmp_path / "copy")
    first = screen(generated[0], model=copy)
    shutil.rmtree(copy)
    assert screen(generated[0], model=copy) == first


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"path": "absent.wav"}, "absent.wav"),
        ({"model": "absent"}, "absent is not a shipped model"),
        ({"task": "cough"}, "takes cough, only"),
    ],
)
def test_a_mistake_is_raised_with_its_cause(generated, options, cause):
    with pytest.raises(InputError, match=cause):
        screen(**{"path": generated[0]} | options)


@pytest.mark.parametrize("package", ["numpy", "onnxruntime"])
def test_the_missing_extra_is_named_on_the_first_call(package):
    code = (
        f"import sys; sys.modules['{package}'] = None;"
        "from epivox.screening import screen; screen('a.wav')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f"needs the server extra ({package} is missing)" in done.stderr

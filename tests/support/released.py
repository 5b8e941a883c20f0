"""The released epivox, taken from the repository's history, to write what users have stored."""

import io
import subprocess
import sys
import tarfile

from tests.support.programs import ROOT, missing, program

COMMIT = "bb0fee7"


def unpack_release(folder):
    """Put the release's files into a folder, and return the command that runs its `epivox`.

    Its child processes inherit the path, so they run the release too.
    """
    done = subprocess.run([program("git"), "-C", ROOT, "archive", COMMIT], capture_output=True)
    if done.returncode:
        missing(f"the history with commit {COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P", "-m", "epivox"]

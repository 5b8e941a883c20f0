import subprocess
from contextlib import contextmanager
from ctypes.util import find_library

from tests.support.builders import wav
from tests.support.programs import Process, clean_env, missing, program


class VirtualMicrophone(Process):
    """A private PulseAudio, whose only input hears what is played into it."""

    def __init__(self, folder):
        if not find_library("portaudio"):
            missing("PortAudio")
        (folder / "asound.conf").write_text("pcm.!default { type pulse }")
        env = {
            "PULSE_SERVER": f"unix:{folder}/native",
            "ALSA_CONFIG_PATH": f"{folder}/asound.conf",
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
        }
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes -L"
        module = f"module-native-protocol-unix socket={folder}/native auth-anonymous=1"
        command = [program("pulseaudio"), *options.split(), module]
        super().__init__(command, folder / "log", lambda _: (folder / "native").exists(), env)

    def pactl(self, *args):
        subprocess.run([program("pactl"), *args], env=clean_env(**self.env), check=True)

    def plug_in(self):
        self.pactl("load-module", "module-null-sink", "rate=44100", "channels=1", "norewinds=1")

    def show_to_browsers(self):
        """A browser does not take the monitor of an output for a microphone."""
        self.pactl("load-module", "module-remap-source", "master=null.monitor", "source_name=mic")
        self.pactl("set-default-source", "mic")

    def unplug(self):
        self.pactl("unload-module", "module-null-sink")

    @contextmanager
    def hearing(self, samples):
        path = self.log.with_name("sound.wav")
        path.write_bytes(wav(samples))
        with subprocess.Popen(["paplay", path], env=clean_env(**self.env)) as player:
            yield
            player.kill()

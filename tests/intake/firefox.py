"""Debian's Firefox, driven over WebDriver BiDi. It lacks a command that Playwright needs."""

import json
from contextlib import ExitStack

from websockets.sync.client import connect

from tests.support.programs import Process, eventually, free_port, prints, program

_PREFERENCES = {
    "media.navigator.permission.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}


class Firefox(ExitStack):
    def __init__(self, folder, env, preferences=None):
        super().__init__()
        (profile := folder / "profile").mkdir()
        chosen = (_PREFERENCES | (preferences or {})).items()
        lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in chosen]
        (profile / "user.js").write_text("\n".join(lines))
        port = free_port()
        command = [program("firefox-esr"), "--headless", "--no-remote", "--profile", profile]
        command += ["--remote-debugging-port", port]
        env = {"HOME": str(folder)} | env
        self.enter_context(Process(command, folder / "firefox.log", prints("BiDi listening"), env))
        self._socket = self.enter_context(connect(f"ws://127.0.0.1:{port}/session", proxy=None))
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv(90))
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        options = {"target": {"context": self._tab}, "awaitPromise": True, "userActivation": True}
        reply = self._call("script.evaluate", expression=expression, **options)
        assert reply["type"] == "success", reply
        return reply["result"].get("value")


class Tapper:
    """A visitor who needs nothing of a browser but that it runs an expression."""

    def __init__(self, browser):
        self._evaluate = browser.evaluate

    def sees(self, text):
        try:
            eventually(lambda: text in self.text, 60)
        except AssertionError:
            raise AssertionError(f"{text!r} never came: {self.text}") from None

    def tap(self, name):
        self.sees(name)
        buttons = "[...document.querySelectorAll('button')]"
        self._evaluate(f"{buttons}.find((one) => one.textContent === {json.dumps(name)}).click()")

    @property
    def text(self):
        return self._evaluate("document.body.innerText")

"""People at the browser kiosk, who talk faster than life."""

import base64
import re

import numpy as np
from playwright.sync_api import expect

from epivox.audio import RATE_HZ

CODE = re.compile(r"[A-Z2-7]{4}-[A-Z2-7]{4}-[A-Z2-7]{4}")
SOON_MS = 60_000

# The test's samples take the place of the fake microphone's. The visitor keeps touching the screen
# until they leave, and `seen` lists every state that the page has been in.
_SCRIPT = """
window.AudioContext = class extends AudioContext {
  constructor() { super({ sampleRate: 16000 }); }
};
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) {
  window.say = (text) => {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    for (let at = 0; at < bytes.length; at += 32000) send.call(this, bytes.slice(at, at + 32000));
  };
  if (typeof data === "string") send.call(this, data);
};
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
window.tracks = [];
navigator.mediaDevices.getUserMedia = async (wanted) => {
  await window.permission;
  const stream = await open(wanted);
  tracks.push(...stream.getTracks());
  return stream;
};
window.touching = setInterval(() => dispatchEvent(new Event("pointerdown")), 350);
addEventListener("click", ({ target }) => (window.tapped = target.closest("button")), true);
window.seen = [];
new MutationObserver(() => {
  const [view, text] = [document.body?.dataset.view, document.body?.innerText];
  if (view && seen.at(-1)?.text !== text) seen.push({ view, text });
}).observe(document, { subtree: true, childList: true });
"""


class Visitor:
    def __init__(self, page, url, token):
        self.page = page
        page.set_default_timeout(SOON_MS)
        page.add_init_script(_SCRIPT)
        page.goto(f"{url}/kiosk#token={token}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tap(self, *names):
        """Tap each button, and wait until it is gone, since the next page may have its like."""
        for name in names:
            self.button(name).click()
            if name != "Start recording":
                self.page.wait_for_function("() => !tapped.isConnected || tapped.ariaPressed")

    def sees(self, text, where="main"):
        expect(self.page.locator(where)).to_contain_text(text, timeout=SOON_MS)

    def reaches(self, view):
        expect(self.page.locator("body")).to_have_attribute("data-view", view, timeout=SOON_MS)

    def begin(self, *symptoms):
        """Consent and answer the questions, up to the page that asks for speech."""
        self.tap("English", "I agree", "40 to 64", "Female")
        self.tap(*[*symptoms, "Next"] if symptoms else ["None of these"])
        self.sees("Talk about")

    def start_recording(self, pcm):
        self.tap("Start recording")
        self.reaches("recording")
        self.page.evaluate("text => say(text)", base64.b64encode(pcm.tobytes()).decode())

    def record(self, pcm):
        """Make one attempt with this sound and the silence after it, and wait for the next page."""
        self.start_recording(np.pad(pcm[: 25 * RATE_HZ], (0, 9 * RATE_HZ)))
        body = self.page.locator("body")
        expect(body).not_to_have_attribute("data-view", "recording", timeout=SOON_MS)

    def send(self):
        """Ask for the answer, and return the code."""
        self.tap("Send, and show my answer")
        self.reaches("answer")
        return self.page.locator("#code").inner_text()

    def leave(self):
        self.page.evaluate("clearInterval(touching); seen.length = 0")

    @property
    def seen(self):
        return self.page.evaluate("seen")

    @property
    def text(self):
        return self.page.locator("main").inner_text()

    @property
    def microphone_is_open(self):
        return self.page.evaluate("tracks.some((track) => track.readyState === 'live')")

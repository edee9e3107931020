"""Driving the system's Firefox by WebDriver BiDi, since Playwright needs a build of its own."""

import contextlib
import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

# Firefox calls home by name, so it is left without any way to look a name up.
_SETTINGS = 'user_pref("network.dns.disabled", true);\nuser_pref("network.trr.mode", 5);\n'


class Firefox:
    def __init__(self, socket):
        self.socket, self.numbers = socket, itertools.count()
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        reply = json.loads(self.socket.recv(timeout=60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, expression):
        """Return the value of an expression, once the page has been drawn again."""
        drawn = "await new Promise(requestAnimationFrame);"
        script = f"(async () => {{ {drawn} {drawn} return JSON.stringify({expression}) ?? 0 }})()"
        how = {"target": {"context": self.tab}, "awaitPromise": True}
        reply = self.call("script.evaluate", expression=script, **how)
        assert reply["type"] == "success", reply
        return json.loads(str(reply["result"]["value"]))

    def open(self, path, viewport):
        self.call("browsingContext.setViewport", context=self.tab, viewport=viewport)
        url = Path(path).absolute().as_uri()
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")
        started = "Boolean(globalThis.pongbox || !document.getElementById('viewer'))"
        assert any(self.evaluate(started) for _ in range(500))

    def _perform(self, source, *actions):
        source |= {"id": source["type"], "actions": actions}
        self.call("input.performActions", context=self.tab, actions=[source])

    def press(self, key):
        self._perform(
            {"type": "key"}, *({"type": one, "value": key} for one in ("keyDown", "keyUp"))
        )

    def click(self, selector):
        element = f"document.querySelector({selector!r})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'nearest'}})")
        box = self.evaluate(f"{element}.getBoundingClientRect()")
        move = {"type": "pointerMove", "x": round(box["x"] + 9), "y": round(box["y"] + 9)}
        presses = ({"type": one, "button": 0} for one in ("pointerDown", "pointerUp"))
        self._perform({"type": "pointer"}, move, *presses)


@contextlib.contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("needs firefox-esr")
    from websockets.sync.client import connect

    (profile / "user.js").write_text(_SETTINGS)
    words = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            with connect(f"{address[0]}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()

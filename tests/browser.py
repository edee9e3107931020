"""Opening a page in the system's Chromium, and playing its game beside the engine's."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from pongbox.engine.traces import court_for, serves_for, trace
from pongbox.players import load_policy
from pongbox.pong_env import Rules

LABEL = "</script><b>&amp;x"
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
SIZES = [(320, 568), (390, 760), (568, 320), (720, 390), (1280, 720)]
SCREENS = {
    f"{width}x{height}": (DESKTOP if width > 999 else PHONE)
    | {"viewport": {"width": width, "height": height}}
    for width, height in SIZES
}
_QUIET = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic", "--disable-gpu"]


@contextlib.contextmanager
def chromium():
    """Prefer the headless shell, which draws no window and so takes a third less time."""
    if not (program := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@contextlib.contextmanager
def opened(browser, path, screen=DESKTOP):
    """Yield a page that has started. It must make no request, and raise no error.

    Its time passes only in `elapse`. The test in Firefox has the browser's own clock.
    """
    with browser.new_context(**screen) as context:
        page, url, faults = context.new_page(), Path(path).absolute().as_uri(), []
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda one: one.url == url or one.url[:5] == "data:" or faults.append(one)
        )
        page.add_init_script(_OWN_CLOCK)
        page.goto(url)
        started = "globalThis.pongbox || !document.getElementById('viewer')"
        page.wait_for_function(started, polling=20, timeout=20_000)
        yield page
        assert not faults


# Lists what a reader would trip over: text that is too small, and anything beyond the right edge.
FLAWS = """(() => {
  const flaws = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const {parentElement: parent, data} = walker.currentNode;
    if (!data.trim() || !parent.getClientRects().length) continue;
    const matrix = parent.getScreenCTM?.(), scale = matrix ? Math.hypot(matrix.a, matrix.b) : 1;
    const size = scale * parseFloat(getComputedStyle(parent).fontSize);
    if (size < 11) flaws.push(`${size} pixels: ${data}`);
    if (parent.getBoundingClientRect().right > innerWidth + 0.5) flaws.push(`off screen: ${data}`);
  }
  for (const one of document.querySelectorAll("html, .panel")) {
    if (one.scrollWidth > one.clientWidth) flaws.push(`${one.tagName} scrolls sideways`);
  }
  return flaws;
})()"""
# Whether all of an element is on the screen, with nothing over it.
IN_VIEW = """(element) => {
  const {left, right, top, bottom} = element.getBoundingClientRect(), x = (left + right) / 2;
  return left >= 0 && right <= innerWidth + 0.5 && [top + 2, bottom - 2].every(
    (y) => element.contains(document.elementFromPoint(x, y)));
}"""


def part(page, name, within=""):
    return page.locator(f"section:not([hidden]) {within} [data-part={name}]")


def elapse(page, seconds, hertz=60):
    page.evaluate(f"elapse({seconds}, {hertz})")


# With this, time passes only in `elapse(seconds, hertz)`, as on a screen of that rate.
_OWN_CLOCK = """
let now = 0, waiting = [];
performance.now = () => now;
globalThis.requestAnimationFrame = (callback) => waiting.push(callback);
globalThis.elapse = (seconds, hertz = 60) => {
  for (let i = 0; i < Math.round(seconds * hertz); i++) {
    now += 1000 / hertz;
    waiting.splice(0).forEach((callback) => callback(now));
  }
};
crypto.getRandomValues = (array) => array.fill(7n);
"""

# Plays the engine's moves, and notes the positions and what the page's player would have done.
_FOLLOW = """([label, stage, points]) => points.map(({key, side, moves}) => {
  const {data, Game, Seat} = pongbox;
  const {way} = data.players.find((player) => player.label === label).stages.at(stage);
  const game = new Game(data.rules, BigInt(key)), seat = new Seat(data, way, side);
  const seen = new Float32Array(8 * (moves.length + 1)), chosen = [], done = [];
  [...moves].forEach((pair, frame) => {
    seen.set(game.observe(side), 8 * frame);
    done.push(seat.move(game));
    chosen.push(seat.decision.action);
    const both = [Math.floor(pair / 3), pair % 3];
    seat.lastMove = both[0];
    game.step(side ? both.reverse() : both);
  });
  seen.set(game.observe(side), 8 * moves.length);
  const bits = new Uint32Array(seen.map((value) => value + 0).buffer);
  const sum = bits.reduce((total, word) => (Math.imul(total, 31) + word) >>> 0, 0);
  return {sum, chosen: chosen.join(""), done: done.join(""), status: game.status};
})"""


def _checksum(obs):
    """Hash every bit of some observations. Adding 0 makes -0 and 0 alike."""
    words = (obs + np.float32(0)).view(np.uint32).ravel()
    powers = np.cumprod(
        np.append(1, np.full(len(words) - 1, 31)).astype(np.uint32), dtype=np.uint32
    )
    return int((words[::-1] * powers).sum(dtype=np.uint32))


def agreement(page, label, policy, points, rules=None, opponent="tracker:frameskip=3", stage=-1):
    """Assert that the games are equal bit for bit. Return the share of equal decisions."""
    rules, serves = Rules.of(rules), serves_for(points, 5)
    traces = [
        point
        for half in (serves[: points // 2], serves[points // 2 :])
        for point in trace(policy, load_policy(opponent), half, rules)
    ]
    (court := court_for(serves, rules)).serve()
    given = [
        {"key": str(key), "side": one.serve.side, "moves": "".join(map(str, one.moves @ [3, 1]))}
        for key, one in zip(court.point_keys, traces, strict=True)
    ]
    same = []
    for one, found in zip(traces, page.evaluate(_FOLLOW, [label, stage, given]), strict=True):
        assert found["sum"] == _checksum(one.obs)
        winner = one.serve.side if one.result > 0 else 1 - one.serve.side
        assert found["status"] == (1 + winner if one.result else 3)
        chosen, done = (np.array(list(found[name]), int) for name in ("chosen", "done"))
        assert (done == one.moves[:, 0])[chosen == one.actions].all()
        same += (chosen == one.actions)[:: policy.frameskip].tolist()
    assert len(set(np.concatenate([one.actions for one in traces]))) > 1, (
        "it never changes its move"
    )
    return np.mean(same)

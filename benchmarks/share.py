"""A shared page's size, the time to write it, and its time per frame on a slow processor.

python benchmarks/share.py [--picture docs/images/share.png]

It needs Playwright and the system's Chromium.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from common import absolute, bare_run, benchmark, report, seconds_of
from playwright.sync_api import Browser, sync_playwright

SLOWDOWN, FRAMES = 4, 600
# Each call is one frame of the game, with both players' decisions, the drawing and the layout.
TIME_FRAMES = """(frames) => Array.from({length: frames}, () => {
  const {view} = pongbox.viewer, started = performance.now();
  view.update(20);
  view.court.context.getImageData(0, 0, 1, 1);
  document.body.offsetHeight;
  return performance.now() - started;
}).sort((a, b) => a - b)"""


def written(*specs: object) -> Path:
    page = Path("page.html").absolute()
    words = [sys.executable, "-m", "pongbox.cli", "share", *map(str, specs), "--out", str(page)]
    seconds = seconds_of(lambda: subprocess.run(words, check=True, capture_output=True))
    report(" ".join(map(str, specs))[:50], f"{page.stat().st_size / 1e6:.2f} MB in {seconds:.1f} s")
    return page


def time_frames(browser: Browser, path: Path) -> None:
    """Let the page's first player meet itself on a phone's screen, with the inside shown."""
    page = browser.new_page(viewport={"width": 390, "height": 760}, device_scale_factor=2)
    page.goto(f"{path.as_uri()}#watch")
    page.select_option("#watch [data-part=right] select", index=0)
    page.check("[data-part=show-inside]")
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": SLOWDOWN})
    times = page.evaluate(TIME_FRAMES, FRAMES)
    mean, slow = sum(times) / FRAMES, times[int(0.95 * FRAMES)]
    report("  ms a frame: the mean, and the 95th percentile", f"{mean:.1f}, {slow:.1f}")
    page.close()


def photograph(browser: Browser, path: Path, picture: Path) -> None:
    page = browser.new_page(viewport={"width": 1000, "height": 700})
    page.goto(f"{path.as_uri()}#watch")
    page.select_option("#watch [data-part=right] select", label="predictor")
    page.check("[data-part=show-inside]")
    page.evaluate("for (let i = 0; i < 1500; i++) pongbox.viewer.view.update(20)")
    page.wait_for_function("Math.abs(pongbox.viewer.view.match.scene.x + 50) < 20")
    page.screenshot(path=picture)
    page.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=absolute, help="a file for a picture of a run's page")
    args = parser.parse_args()
    with benchmark("The shared page"), sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        run = bare_run(epochs=11, save_every=1, eval_every=1, workers=0, out="twelve-epochs")
        for spec in ("master", run.path, "ppo:obs=pixels,model=cnn", "ppo:model=lstm"):
            time_frames(browser, page := written(spec))
            if args.picture and spec == run.path:
                photograph(browser, page, args.picture)


if __name__ == "__main__":
    main()

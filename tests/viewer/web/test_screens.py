"""Every page at every size: what a person needs is in view and can be read."""

import shutil
from pathlib import Path

import pytest
from browser import DESKTOP, FLAWS, IN_VIEW, LABEL, SCREENS, elapse, opened, part
from firefox import firefox

import pongbox

pytestmark = pytest.mark.slow

EACH_SCREEN = pytest.mark.parametrize("screen", SCREENS.values(), ids=SCREENS)
NEEDED = {
    "Play": ["court", "pause", "restart", "player"],
    "Watch": ["court", "pause", "restart"],
    "Review": ["court", "pause", "next-blunder", "words", "answer"],
}


@pytest.fixture(scope="module")
def pages(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    run = shutil.copytree(trained, folder / "<b>x$_$ with a name that goes on and on and on")
    pongbox.analyze(trained, "planner", points=6, depth=2, out=folder / "analysis.html")
    learners = "ac", "ppo:hidden=16x16,entropy=0.002,gae_lambda=0.8"
    how = {"frames": 70_000, "trials": 0, "seeds": 2, "points": 8, "workers": 1, "quiet": True}
    return {
        "report": pongbox.report([run, trained], out=folder / "report.html"),
        "analysis": folder / "analysis.html",
        "comparison": pongbox.compare(*learners, out=folder / "comparison", **how).page,
    }


def press(control, screen):
    control.tap() if screen.get("has_touch") else control.press("Enter")
    elapse(control.page, 0.02)


@EACH_SCREEN
def test_every_view_of_the_shared_page_fits(browser, shared, screen):
    with opened(browser, shared, screen) as page:
        for name, needed in NEEDED.items():
            press(page.locator("nav").get_by_role("button", name=name), screen)
            if name == "Watch":
                page.keyboard.press("i")
                elapse(page, 0.1)
                assert part(page, "inside").is_visible()
            if name == "Review":
                places = [part(page, one).bounding_box() for one in ("court", "answer")]
                for button in ("next-blunder", "up", "answer"):
                    press(part(page, button), screen)
                assert [part(page, one).bounding_box() for one in ("court", "answer")] == places
            assert [one for one in needed if not part(page, one).evaluate(IN_VIEW)] == []
            assert part(page, "court").bounding_box()["width"] > 0.7 * min(
                screen["viewport"].values()
            )
            assert page.evaluate(FLAWS) == []
        assert (page.locator("b").count(), page.title().startswith(LABEL)) == (0, True)


@EACH_SCREEN
def test_each_report_can_be_read_and_starts_with_its_answer(browser, pages, screen):
    answers = {"report": "Training worked", "analysis": "most often", "comparison": "95% interval"}
    for name, path in pages.items():
        with opened(browser, path, screen) as page:
            elapse(page, 0.02)
            assert answers[name] in page.locator(".lead").inner_text()
            assert page.locator(".lead").evaluate(IN_VIEW), name
            if name == "report" and screen == SCREENS["390x760"]:
                assert page.evaluate("document.documentElement.scrollHeight") < 3000
            page.evaluate(
                "document.querySelectorAll('details').forEach((one) => (one.open = true))"
            )
            assert page.evaluate(FLAWS) == [], name
            assert page.locator("b").count() == 0
            if name == "analysis":
                press(part(page, "next-blunder"), screen)
                assert all(part(page, one).evaluate(IN_VIEW) for one in NEEDED["Review"])


def test_the_pages_in_firefox(pages, shared, tmp_path):
    def hidden(view):
        found = (f"document.querySelector('#{view.lower()} [data-part={n}]')" for n in NEEDED[view])
        return sum(not page.evaluate(f"({IN_VIEW})({one})") for one in found)

    with firefox(tmp_path) as page:
        for screen in SCREENS.values():
            page.open(shared, screen["viewport"])
            for view in reversed(NEEDED):
                page.click(f"[data-view={view.lower()}]")
                assert (hidden(view), page.evaluate(FLAWS)) == (0, []), (view, screen)
            for state in ("playing", "paused"):
                page.press(" ")
                assert page.evaluate("pongbox.viewer.view.contest.state") == state
            for name, path in pages.items():
                page.open(path, screen["viewport"])
                assert page.evaluate(FLAWS) == [], (name, screen)
                if name == "analysis":
                    page.click("[data-part=next-blunder]")
                    assert hidden("Review") == 0


def test_every_page_follows_dark_mode(browser, pages, shared):
    brightness = """(pairs) => pairs.map(([one, style]) =>
      +getComputedStyle(document.querySelector(one))[style].match(/\\d+/)[0] > 128)"""
    for path in (shared, *pages.values()):
        for scheme, is_dark in (("light", False), ("dark", True)):
            with opened(browser, path, DESKTOP | {"color_scheme": scheme}) as page:
                asked = [
                    ("body", "backgroundColor"),
                    ("h1", "color"),
                    ("svg .cursor", "color") if path is shared else (".charts svg", "fill"),
                ]
                assert page.evaluate(brightness, asked) == [not is_dark, is_dark, is_dark]


def test_the_chosen_epoch_and_the_gif_agree_after_back(browser, pages):
    def shown():
        film = page.locator("#film img:visible")
        assert film.evaluate("(image) => image.naturalWidth")
        return film.get_attribute("data-epoch"), page.locator("#film :has(> :checked)").inner_text()

    with opened(browser, pages["report"]) as page:
        page.locator("#film input").nth(1).check()
        assert shown() == ("4", "4")
        page.goto("about:blank")
        page.go_back()
        assert len({*shown()}) == 1


def test_a_comparison_has_no_column_twice(pages):
    header = Path(pages["comparison"]).with_name("summary.md").read_text().splitlines()[2]
    assert ("score" in header, "vs tracker" in header, "vs planner" in header) == (
        True,
        False,
        True,
    )

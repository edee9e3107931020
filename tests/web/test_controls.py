"""The page as people use it, on a desktop and on a phone."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from browser import DESKTOP, PHONE, opened

import pongbox

LABEL = "</script><b>&amp;x"
SCREENS = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def shared(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("page") / "page.html"
    return pongbox.share({"player": trained, "label": LABEL}, "es:obs=pixels", out=out)


def part(page, name, within=""):
    return page.locator(f"section:not([hidden]) {within} [data-part={name}]")


def game(page, what):
    return page.evaluate(f"pongbox.viewer.view.match.game.{what}")


def elapse(page, seconds, hertz=60):
    page.evaluate(f"elapse({seconds}, {hertz})")


def test_a_match_by_keyboard_alone(browser, shared):
    with opened(browser, shared, own_clock=True) as page:
        elapse(page, 2)
        assert (game(page, "age"), part(page, "left-name").inner_text()) == (0, LABEL)
        page.keyboard.down("ArrowUp")
        elapse(page, 1)
        assert game(page, "paddles[1].y") == -4 * game(page, "age") < 0
        page.keyboard.up("ArrowUp")
        high = game(page, "paddles[1].y")
        page.keyboard.press("s")  # a tap between two frames
        elapse(page, 0.2)
        page.keyboard.press("Space")
        age = game(page, "age")
        elapse(page, 1)
        assert (game(page, "age"), game(page, "paddles[1].y")) == (age, high + 4)
        page.keyboard.press("Space")
        elapse(page, 200, 5)
        assert re.match(r"11 : \d+$", part(page, "score").inner_text())
        assert f"{LABEL} wins" in part(page, "banner").inner_text()
        page.keyboard.press("r")
        elapse(page, 0.1)
        assert part(page, "score").inner_text() == "0 : 0"
        for _ in range(3):
            page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        assert page.locator("#watch").is_visible()


def test_the_speed_is_the_chosen_one_on_any_screen(browser, shared):
    with opened(browser, shared, own_clock=True) as page:
        for hertz, speed, frames in ((30, "Normal", 30), (144, "Normal", 30), (60, "Fast", 50)):
            part(page, "speed").select_option(label=speed)
            part(page, "restart").click()
            part(page, "pause").click()
            elapse(page, 1, hertz)
            assert game(page, "age") + 20 == pytest.approx(frames, abs=1)  # the serve waits 20
        page.evaluate("dispatchEvent(new Event('blur'))")
        elapse(page, 0.1)
        assert "Paused" in part(page, "banner").inner_text()


def test_the_paddle_follows_a_mouse(browser, shared):
    with opened(browser, shared, own_clock=True) as page:
        box = part(page, "court").bounding_box()
        page.mouse.click(box["x"] + 9, box["y"] + box["height"] / 2)
        page.mouse.move(box["x"] + 9, box["y"] + box["height"] * 0.75)
        elapse(page, 1.5)
        assert game(page, "paddles[1].y") == 64


def test_the_paddle_follows_a_finger(browser, shared):
    with opened(browser, shared, PHONE, own_clock=True) as page:
        screen = page.context.new_cdp_session(page)

        def touch(kind, target=None, share=0.5):
            box = target and target.bounding_box()
            at = [{"x": box["x"] + 30, "y": box["y"] + share * box["height"]}] if box else []
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})

        touch("touchStart", part(page, "court"))
        touch("touchMove", part(page, "court"), 0.375)
        page.wait_for_function(
            "[...pongbox.viewer.view.controls.grips.values()][0].y < -9", polling=9
        )
        elapse(page, 1)
        touch("touchEnd")
        assert game(page, "paddles[1].y") == -32
        touch("touchStart", page.get_by_label("Hold to move down"))
        elapse(page, 0.5)
        assert game(page, "paddles[1].y") == pytest.approx(28, abs=4)


@SCREENS
def test_watching_taking_over_and_moving_through_epochs(browser, shared, screen):
    with opened(browser, shared, screen, own_clock=True) as page:
        page.get_by_role("button", name="Watch").click()
        page.keyboard.down("w")
        elapse(page, 0.8)
        assert part(page, "left-name").inner_text() == "You"
        assert game(page, "paddles[0].y") == -4 * game(page, "age") < 0
        page.keyboard.up("w")
        elapse(page, 1.1)
        age, key = game(page, "age"), game(page, "key + ''")
        part(page, "epoch", ".left").fill("1")
        elapse(page, 1 / 60)
        assert part(page, "left-name").inner_text() == f"{LABEL}, epoch 4"
        assert (game(page, "key + ''"), game(page, "age") - age in (0, 1)) == (key, True)
        assert part(page, "chart", ".left").locator("polyline").count() == 2
        part(page, "player", ".right").select_option(label="es+hints")
        part(page, "show-inside").check()
        elapse(page, 1)
        numbers = part(page, "inside-left").locator(".number").all_inner_texts()
        assert sum(int(one[:-1]) for one in numbers[8:11]) == pytest.approx(100, abs=2)
        assert float(numbers[0]) == pytest.approx(game(page, "x") / 128, abs=0.25)
        assert part(page, "inside-right").locator("canvas").is_visible()
        assert "Expects" in part(page, "inside-left").inner_text()
        assert "Expects" not in part(page, "inside-right").inner_text()


@SCREENS
def test_every_view_fits_its_screen_and_labels_stay_text(browser, shared, screen):
    with opened(browser, shared, screen) as page:
        for name in ("Play", "Watch", "Review"):
            page.locator("nav").get_by_role("button", name=name).click()
            box, size = part(page, "court").bounding_box(), screen["viewport"]
            assert box["y"] + box["height"] <= size["height"]
            assert box["width"] > 0.7 * min(size.values())
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert (page.locator("b").count(), page.title().startswith(LABEL)) == (0, True)


@SCREENS
def test_each_blunder_of_an_analysis_is_a_puzzle_with_the_solvers_answer(browser, screen):
    analysis = pongbox.analyze("tracker", "planner", points=4, out="page.html")
    severity = [max(one.severity for one in point.blunders) for point in analysis.points]
    first = analysis.points[severity.index(max(severity))]
    with opened(browser, "page.html", screen, own_clock=True) as page:
        for blunder in first.blunders:
            part(page, "next-blunder").click()
            elapse(page, 0.1)
            assert part(page, "score").inner_text() == f"frame {blunder.frame}"
            assert part(page, "feedback").inner_text() == ""
            assert part(page, "chance").inner_text() == f"{first.chances.before[blunder.frame]:.0%}"
            for move, holds in ((first.trace.moves[blunder.frame, 0], "✗"), (blunder.better, "✓")):
                part(page, ("stay", "up", "down")[move]).click()
                assert part(page, "feedback").inner_text()[0] == holds
            page.keyboard.press("a")
            assert "would have held" in part(page, "feedback").inner_text()
        page.keyboard.press("ArrowRight")
        assert not part(page, "puzzle").is_visible()
        part(page, "frame").fill(str(len(first.verdicts) - 1))
        assert part(page, "verdict").inner_text() == "▼ lost on this flight"
        ball = page.evaluate("pongbox.viewer.view.replay.scenes.map(({x, y}) => [x, y])")
        np.testing.assert_array_equal(ball, 128 * first.trace.obs[:, :2])


def test_rules_without_proofs_still_have_recorded_points(browser):
    shared = pongbox.share("planner", points=2, rules="paddle_height=20..30")
    with opened(browser, shared, own_clock=True) as page:
        assert "no proofs" in page.locator("#review").inner_text()
        page.keyboard.press("Space")
        elapse(page, 90, 5)
        assert (part(page, "verdict").inner_text(), part(page, "pause").inner_text()) == (
            "none",
            "Play",
        )
        assert part(page, "score").inner_text() != "frame 0"


def test_the_command_and_the_notebook(cli, small_run, shared):
    found = cli("share", small_run, "--points", 0, "--epochs", 2, "--json").json
    assert (found["live"], found["path"]) == (["ac", "es+hints"], "ac.html")
    assert re.findall(r'"epoch":(\d)', Path("ac.html").read_text("utf-8")) == list("0404")
    assert cli("share", f"{small_run}:side=right,epoch=2", "--points", 0, "--json").json[
        "live"
    ] == ["es+hints"]
    for words in (["nobody"], ["human"], ["ac", "--out", "a.gif"], ["ac", "--against", "human"]):
        assert cli("share", *words).status == 2
    inline = re.search(r'srcdoc="([^"]*)"', shared._repr_html_())[1]
    assert html.unescape(inline) == shared.path.read_text("utf-8")

"""The page as people use it, on a desktop and on a phone."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from browser import DESKTOP, IN_VIEW, LABEL, PHONE, elapse, opened, part
from setups import QUICK

import pongbox

pytestmark = pytest.mark.slow

SCREENS = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


def game(page, what):
    return page.evaluate(f"pongbox.viewer.view.match.game.{what}")


def test_a_match_by_keyboard_alone(browser, shared):
    with opened(browser, shared) as page:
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
        page.get_by_role("button", name="Watch").focus()
        page.keyboard.press("Enter")
        assert page.locator("#watch").is_visible()
        page.reload()
        page.locator("#watch").wait_for()


def score_and_banner(page):
    elapse(page, 0.05)
    return part(page, "score").inner_text(), part(page, "banner").inner_text().partition(".")[0]


def test_a_focused_control_gets_the_arrows_and_space(browser, shared):
    with opened(browser, shared) as page:
        for name, key in (("epoch", "ArrowLeft"), ("player", "ArrowUp")):
            before = part(page, name).input_value()
            part(page, name).press(key)
            assert part(page, name).input_value() != before
        part(page, "restart").press("Space")
        assert score_and_banner(page)[1].startswith("You have the")
        part(page, "restart").click()  # after a click, the keys are the game's again
        page.keyboard.press("Space")
        assert score_and_banner(page)[1] == ""


def test_a_match_belongs_to_one_player_at_one_epoch(browser, shared):
    with opened(browser, shared) as page:
        part(page, "epoch").fill("1")
        part(page, "pause").click()
        elapse(page, 20, 5)
        score = score_and_banner(page)[0]
        part(page, "epoch").fill("3")
        assert score != score_and_banner(page)[0] == "0 : 0"
        part(page, "epoch").fill("1")
        for label in ("easy", LABEL):
            part(page, "player").select_option(label=label)
        assert score_and_banner(page)[0] == score
        assert part(page, "left-name").inner_text() == f"{LABEL}, epoch 4"


def test_no_slip_loses_a_match_or_its_result(browser, shared):
    with opened(browser, shared, PHONE) as page:
        part(page, "pause").tap()
        elapse(page, 12, 5)
        part(page, "goal").select_option("5")
        assert (before := score_and_banner(page))[1] == "Paused"
        assert before[0] != "0 : 0"
        for _ in range(2):
            part(page, "restart").tap()
        assert score_and_banner(page)[0] == before[0]

        age, banner, court = game(page, "age"), *(part(page, one) for one in ("banner", "court"))
        box, whole = banner.bounding_box(), court.bounding_box()
        ball = whole["y"] + whole["height"] * (0.5 + game(page, "y") / 256)
        assert not box["y"] - 6 < ball < box["y"] + box["height"] + 6
        part(page, "pause").tap()
        elapse(page, 0.7)
        assert (banner.inner_text(), game(page, "age")) == ("2", age)

        page.evaluate("while (pongbox.viewer.view.contest.state != 'over') elapse(0.2, 5)")
        result = score_and_banner(page)
        assert result[1].startswith(f"{LABEL} wins, 5 to")
        part(page, "pause").tap()
        elapse(page, 3)
        court.tap()
        page.keyboard.press("Space")
        page.get_by_label("Hold to move up").tap()
        assert score_and_banner(page) == result
        page.get_by_role("button", name="Play again").tap()
        assert score_and_banner(page) == ("0 : 0", "")


# All that a swipe might change: each control's value, the view, and what the board shows.
STATE = """() => [
  ...[...document.querySelectorAll("input, select")].map((one) => [one.value, one.checked]),
  ...[...document.querySelectorAll(".board, [data-part=words]")].map((one) => one.innerText),
  ...[...document.querySelectorAll("details, section")].map((one) => [one.open, one.hidden]),
  globalThis.pongbox?.viewer.view.contest?.state,
]"""
SCROLLED = "[...document.querySelectorAll('html, .panel')].map((one) => one.scrollTop)"
CONTROLS = "button:not([data-hold]), select, .slider, .scrub, label, summary"


def swipe_over_each_control(page):
    """Return how many swipes scrolled. The court and the two arrows steer, and so are left out."""
    screen, scrolled = page.context.new_cdp_session(page), 0
    for control in page.locator(CONTROLS).filter(visible=True).all():
        control.evaluate("(one) => one.scrollIntoView({block: 'center'})")
        elapse(page, 0.05)
        box, state, places = control.bounding_box(), page.evaluate(STATE), page.evaluate(SCROLLED)
        x, y = box["x"] + 0.3 * box["width"], box["y"] + box["height"] / 2
        direction = 1 if any(places) else -1
        for kind, step in (("touchStart", 0), *(("touchMove", n) for n in (2, 4, 6))):
            at = [{"x": x + step, "y": y + 12 * step * direction}]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})
        screen.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
        elapse(page, 0.05)
        if control.evaluate("(one) => one.matches('.slider, .scrub')"):  # they take sideways drags
            has_scrolled = f"(before) => String({SCROLLED}) !== String(before)"
            page.wait_for_function(has_scrolled, arg=places, polling=9)
        assert page.evaluate(STATE) == state, control.evaluate("(one) => one.outerHTML")
        scrolled += page.evaluate(SCROLLED) != places
    return scrolled


def test_a_swipe_that_starts_on_any_control_only_scrolls(browser, shared, small_run):
    with opened(browser, shared, PHONE) as page:
        for view in ("play", "watch", "review"):
            page.locator(f"[data-view={view}]").tap()
            if view == "watch":
                part(page, "pause").tap()
            assert swipe_over_each_control(page) >= 2, view
        part(page, "frame").locator("..").tap()
        assert part(page, "frame").input_value() != "0"
    pongbox.analyze("tracker", "planner", points=2, depth=2, out="analysis.html")
    with opened(browser, "analysis.html", PHONE) as page:
        assert swipe_over_each_control(page) > 5
        assert page.evaluate(SCROLLED)[1] == 0  # the panel has no scroll of its own


def test_it_pauses_when_the_person_is_busy(browser, shared):
    with opened(browser, shared, PHONE) as page:
        for distraction in (
            part(page, "speed").focus,
            lambda: page.locator("#play .panel").evaluate("(panel) => panel.scrollTo(0, 999)"),
            lambda: page.set_viewport_size({"width": 760, "height": 390}),
        ):
            part(page, "pause").tap()
            assert score_and_banner(page)[1] in ("", "3")
            distraction()
            page.wait_for_function("pongbox.viewer.view.contest.state == 'paused'", polling=9)
            assert part(page, "pause").evaluate(IN_VIEW)


def test_a_stranger_starts_on_play_and_is_told_who_the_opponents_are(browser):
    with opened(browser, pongbox.share("solver:depth=1", "master", points=2)) as page:
        names = part(page, "player").locator("option").all_inner_texts()
        assert [names[1], names[-1]] == ["random", "master+foresight"]
        assert "cannot play live: it searches" in names[0]
        assert names.index("easy") < names.index("medium") < names.index("tracker")
        assert "worked out from the rules" in part(page, "about").inner_text()
        assert "because it searches" in page.locator("#play").inner_text()


def test_watch_shows_a_new_player_in_the_same_position_and_starts_the_score_again(browser, shared):
    def numbers():
        elapse(page, 0.1)
        return part(page, "inside-left").locator(".number:visible").all_inner_texts()

    with opened(browser, shared) as page:
        page.get_by_role("button", name="Watch").click()
        part(page, "show-inside").check()
        elapse(page, 30, 5)
        page.evaluate("while (pongbox.viewer.view.match.game.age != 22) elapse(1 / 60)")
        page.keyboard.press("Space")
        trained = numbers()
        assert part(page, "score").inner_text() != "0 : 0"
        part(page, "epoch", ".left").fill("0")
        assert (numbers()[:8], part(page, "score").inner_text()) == (trained[:8], "0 : 0")
        assert sorted(numbers()[8:11]) == ["0%", "0%", "100%"]  # it always takes its best move
        assert numbers()[11] != trained[11]
        part(page, "epoch", ".left").fill("3")
        assert numbers() == trained


def test_the_speed_is_the_chosen_one_on_any_screen(browser, shared):
    with opened(browser, shared) as page:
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
    with opened(browser, shared) as page:
        box = part(page, "court").bounding_box()
        page.mouse.click(box["x"] + 9, box["y"] + box["height"] / 2)
        page.mouse.move(box["x"] + 9, box["y"] + box["height"] * 0.75)
        elapse(page, 1.5)
        assert game(page, "paddles[1].y") == 64


def test_the_paddle_follows_a_finger(browser, shared):
    with opened(browser, shared, PHONE) as page:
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
    with opened(browser, shared, screen) as page:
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
        assert part(page, "curves", ".left").locator("polyline:visible").count() == 2
        part(page, "player", ".right").select_option(label="es+hints")
        part(page, "show-inside").check()
        elapse(page, 1)
        numbers = part(page, "inside-left").locator(".number:visible").all_inner_texts()
        assert sum(int(one[:-1]) for one in numbers[8:11]) == pytest.approx(100, abs=2)
        assert float(numbers[0]) == pytest.approx(game(page, "x") / 128, abs=0.25)
        assert part(page, "inside-right").locator("canvas").is_visible()
        assert "Expects" in part(page, "inside-left").inner_text()
        assert "Expects" not in part(page, "inside-right").inner_text()


@SCREENS
def test_each_blunder_of_an_analysis_is_a_puzzle_with_the_solvers_answer(browser, screen):
    analysis = pongbox.analyze("tracker:frameskip=2", "planner", points=4, out="page.html")
    usual, count = next(iter(analysis.mistakes)), analysis.statistics["blunders"]
    with opened(browser, "page.html", screen) as page:
        part(page, "court").scroll_into_view_if_needed()
        shown, numbers = [], []
        for _ in range(count):
            elapse(page, 0.1)
            ball = page.evaluate("pongbox.viewer.view.scenes.map(({x, y}) => [x, y])")
            (point,) = (
                p for p in analysis.points if np.array_equal(ball, 128 * p.trace.obs[:, :2])
            )
            frame = int(part(page, "score").inner_text().removeprefix("frame "))
            (blunder,) = (one for one in point.blunders if one.frame == frame)
            shown.append((blunder.mistake, point.trace.result))
            words = part(page, "words").inner_text()
            numbers.append(int(re.match(rf"Blunder (\d+) of {count}, in", words)[1]))
            assert "held for 2 frames" in words
            is_lost = blunder.verdicts[point.trace.actions[frame]] < 0
            assert ("became a sure loss" in words) == is_lost
            assert part(page, "chance").inner_text() == f"{point.chances.before[frame]:.0%}"
            for move, holds in ((point.trace.moves[frame, 0], "✗"), (blunder.better, "✓")):
                part(page, ("stay", "up", "down")[move]).click()
                assert part(page, "words").inner_text()[0] == holds
            page.keyboard.press("a")
            assert "would have held" in part(page, "words").inner_text()
            page.keyboard.press("n")
        assert shown[0] == (usual, -1)
        assert numbers == [(numbers[0] - 1 + step) % count + 1 for step in range(count)]
        for name in analysis.mistakes:
            page.locator(f"[data-mistake={name}]").click()
            assert page.evaluate("pongbox.viewer.view.puzzle.asked.mistake") == name
        part(page, "point").select_option(index=2)
        part(page, "next-blunder").click()
        assert "in point 3" in part(page, "words").inner_text()
        page.keyboard.press("ArrowRight")
        assert part(page, "answer").is_disabled()
        mark = part(page, "charts").locator(".mark:visible").first
        mark.scroll_into_view_if_needed()
        box = mark.bounding_box()
        page.mouse.click(box["x"] - 4, box["y"] + 9)
        assert part(page, "answer").is_enabled()
        assert part(page, "words").evaluate(IN_VIEW)
        part(page, "frame").fill(str(int(part(page, "frame").get_attribute("max")) - 1))
        assert part(page, "verdict").inner_text() == "▼ lost on this flight"


def test_rules_without_proofs_still_have_recorded_points(browser):
    shared = pongbox.share("planner", points=2, rules="paddle_height=20..30")
    with opened(browser, shared) as page:
        assert "no proofs" in page.locator("#review").inner_text()
        page.keyboard.press("Space")
        elapse(page, 90, 5)
        assert part(page, "pause").inner_text() == "Play"
        assert not any(part(page, one).is_visible() for one in ("charts", "next-blunder"))
        assert "jump between" not in page.locator("#review").inner_text()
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


def test_each_player_is_listed_once_and_says_what_it_uses(browser, trained):
    table = pongbox.train("q-learning:bins=4x4", epochs=0, **QUICK)
    other = pongbox.train("ac:obs=pixels", "tracker:frameskip=3", epochs=0, **QUICK)
    with opened(browser, pongbox.share(table, trained, other, points=0)) as page:
        names = part(page, "player").locator("option").all_inner_texts()
        trackers = sorted(one.partition(")")[0] for one in names if one.startswith("tracker"))
        assert trackers == ["tracker (frameskip=1", "tracker (frameskip=3"]
        assert len(names) == len({*names})
        assert "sees pixels, 32 by 32" in page.locator("#play").inner_text()
        page.get_by_role("button", name="Watch").click()
        part(page, "show-inside").check()
        elapse(page, 1)
        used = part(page, "inside-left").locator(".signed > :first-child:visible").all_inner_texts()
        assert used == ["ball x", "ball y", "ball vy", "own y", "value"]

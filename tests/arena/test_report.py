import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import QUICK, QUICK_FLAGS, run_ok

from pongbox.training import train
from pongbox.training.curves.records import by_setting, curve, find_runs

PROBE = """<script>addEventListener("load", () => {
  const slider = document.getElementById("slider");
  slider.value = 1;
  slider.dispatchEvent(new Event("input"));
  const shown = [...document.querySelectorAll("#film img")].filter((img) => img.offsetWidth);
  const broken = [...document.images].filter((img) => !img.naturalWidth);
  document.body.textContent = ["PROBE", shown.map((img) => img.dataset.epoch), broken.length,
    document.images.length, document.querySelectorAll("b").length, "END"].join(" ");
});</script>"""


def test_the_page_works_in_a_browser_and_names_stay_text(cli, trained, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs chromium")
    run = Path(shutil.copytree(trained, "<b>x$_$"))
    assert cli("report", run, trained).status == 0
    page = (run / "report.html").read_text()
    assert "&lt;b&gt;x" in page
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="([^"]*)', page))
    (probe := tmp_path / "probe.html").write_text(page + PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    options = [f"--user-data-dir={tmp_path}/profile", "--host-resolver-rules=MAP * ~NOTFOUND"]
    dom = run_ok([browser, *(f"--{flag}" for flag in flags.split()), *options, probe.as_uri()])
    # The images are four GIFs, a heat map, ratings, a ladder and both sides' curves.
    assert "PROBE 4 0 9 0 END" in dom


def test_a_long_run_shows_twelve_epochs(cli):
    run = train(epochs=30, save_every=1, **QUICK).path
    for epoch in range(31):
        (run / f"gifs/epoch_{epoch:06d}.gif").write_bytes(b"GIF89a")
    cli("report", run, "--out", "page.html")
    epochs = [int(n) for n in re.findall(r'data-epoch="(\d+)', Path("page.html").read_text())]
    assert (len(epochs), epochs[0], epochs[-1]) == (12, 0, 30)


def test_a_run_without_epochs_or_gifs_still_has_a_page(cli):
    run = train(epochs=0, **QUICK).path
    assert cli("report", run).status == 0
    assert "needs two saved epochs" in (run / "report.html").read_text()


def test_the_seeds_of_a_sweep_get_bands(cli):
    cli("sweep", "--grid", "left=ac,ppo", "--epochs", 3, "--out", "sweep", *QUICK_FLAGS)
    groups = by_setting(find_runs([Path("sweep")]))
    assert list(groups) == ["left=ac (3 seeds)", "left=ppo (3 seeds)"]
    assert curve(groups["left=ac (3 seeds)"], "frames", "left_entropy").radius.min() > 0
    cli("report", "sweep")
    assert "Bands are" in Path("sweep/report.html").read_text()


@pytest.mark.parametrize(
    ("name", "start"), [("f.pdf", b"%PDF"), ("f.svg", b"<?xml"), ("f.png", b"\x89PNG")]
)
def test_one_figure(cli, trained, name, start):
    assert cli("report", trained, "--out", name, "--x", "seconds", "--y", "strength").status == 0
    assert Path(name).read_bytes().startswith(start)
    assert "'left_entropy'" in cli("report", trained, "--out", name, "--y", "left_entropi").err

"""The docs keep up with the code, and imports point one way."""

import ast
import re
import runpy

from helpers import ROOT

LEVELS = {"utils": 0, "models": 1, "pong_env": 1, "players": 2, "training": 3}
LEVELS |= {"arena": 4, "adapters": 4, "cli": 5}


def test_the_settings_page_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run `make docs`"


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_imports_point_one_way():
    for package, level in LEVELS.items():
        for file in (ROOT / package).glob("*.py"):
            for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.level == 2:
                    assert LEVELS[node.module.partition(".")[0]] < level, f"{file}: {node.module}"

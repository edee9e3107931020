"""The docs keep up with the code, and imports point one way."""

import ast
import graphlib
import re
import runpy

from setups import ROOT

from pongbox.players.store.registry import PLAYERS, player_class

LAYERS = [
    "utils",
    "models pong_env",
    "players",
    "engine",
    "viewer",
    "training",
    "arena adapters",
    "cli",
]
LEVELS = {package: level for level, layer in enumerate(LAYERS) for package in layer.split()}
# Within players/, the algorithms' own files come last.
PLAYER_LEVELS = {"inputs": 0, "core": 1, "learning": 2, "serialization": 3, "store": 4}


def test_the_reference_pages_are_current():
    for page, text in runpy.run_path(str(ROOT / "docs/make_reference.py"))["pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "run `make docs`"


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_readme_and_the_site_list_every_page():
    for contents in (ROOT / "README.md", ROOT / "docs/zensical.toml"):
        for page in ROOT.glob("docs/**/*.md"):
            assert page.relative_to(ROOT).as_posix() in contents.read_text(encoding="utf-8")


def imports():
    """Each module's path, as a tuple, and the modules that it imports anywhere in its text."""
    files = {
        file.relative_to(ROOT).with_suffix("").parts: file
        for package in LEVELS
        for file in (ROOT / package).rglob("*.py")
    }
    graph = {module: set() for module in files}
    for module, file in files.items():
        tree = ast.parse(file.read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                targets = [
                    tuple(alias.name.split("."))[1:]
                    for alias in node.names
                    if alias.name.startswith("pongbox.")
                ]
            elif isinstance(node, ast.ImportFrom):
                start = ("pongbox", *module)[: -node.level] if node.level else ()
                base = (*start, *filter(None, (node.module or "").split(".")))
                names = [(), ("__init__",), *((alias.name,) for alias in node.names)]
                targets = [base[1:] + name for name in names if base[0] == "pongbox"]
                targets = [t for t in targets if t[-1:] != ("__init__",) or not node.level]
            else:
                continue
            graph[module] |= files.keys() & targets
    return graph


def test_imports_point_one_way():
    graph = imports()
    assert ("engine", "shard") in graph["engine", "parallel", "worker_pool"]
    for module, targets in graph.items():
        for target in targets:
            if target[0] != module[0]:
                assert LEVELS[target[0]] < LEVELS[module[0]], (module, target)
            elif module[0] == "players":
                levels = [PLAYER_LEVELS.get(one[1], 5) for one in (target, module)]
                assert levels[0] <= levels[1], (module, target)


def test_no_modules_import_each_other():
    graph = imports()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_only_the_game_knows_the_rows_of_its_arrays():
    users = {
        module[0] for module, targets in imports().items() if ("pong_env", "layout") in targets
    }
    assert users == {"pong_env"}


def test_the_players_folder_lists_the_players():
    files = {file.stem for file in (ROOT / "players").glob("*.py")} - {"__init__"}
    assert files == {entry[0] for entry in PLAYERS.values()}
    assert all(player_class(name).name() == name for name in PLAYERS)

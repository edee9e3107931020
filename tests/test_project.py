"""The docs keep up with the code, and imports point one way."""

import ast
import graphlib
import json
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


def code_that_users_are_shown():
    """The examples, the notebook's cells and the manual's blocks of Python."""
    yield from (file.read_text(encoding="utf-8") for file in ROOT.glob("examples/*.py"))
    for cell in json.loads((ROOT / "examples/notebook.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            yield "".join(cell["source"])
    for page in [ROOT / "docs/tutorial.md", *ROOT.glob("docs/guides/*.md")]:
        yield from re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def members_of_documented_classes(documented):
    """Every public member that the source gives to those classes or to their bases."""
    classes = [
        node
        for package in LEVELS
        for file in (ROOT / package).rglob("*.py")
        for node in ast.parse(file.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef)
    ]
    names = set(documented)
    for _ in range(6):
        names |= {ast.unparse(base) for one in classes if one.name in names for base in one.bases}
    return set().union(*(defined_in(one) for one in classes if one.name in names))


def defined_in(tree):
    nodes = list(ast.walk(tree))
    bodies = [part for node in nodes if isinstance(node, ast.ClassDef) for part in node.body]
    targets = [part.target for part in bodies if isinstance(part, ast.AnnAssign)]
    targets += [part.targets[0] for part in bodies if isinstance(part, ast.Assign)]
    names = {ast.unparse(target) for target in targets}
    names |= {part.name for part in bodies if isinstance(part, ast.FunctionDef)}
    return {name for name in names | attributes_in(tree, ast.Store) if not name.startswith("_")}


def attributes_in(tree, use):
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return {node.attr for node in attributes if isinstance(node.ctx, use)}


def test_the_api_reference_has_all_that_the_guides_and_examples_use():
    api, settings = (
        (ROOT / f"docs/reference/{name}.md").read_text("utf-8") for name in ("api", "settings")
    )
    documented = set(re.findall(r"^(?:### |\| `)(\w+)", api + settings, re.MULTILINE))
    ours = members_of_documented_classes(re.findall(r"^### (\w+)", api, re.MULTILINE))
    assert {"loss", "following", "start_anew"} <= ours
    missing = set()
    for tree in map(ast.parse, code_that_users_are_shown()):
        used = (attributes_in(tree, ast.Load) | defined_in(tree)) - attributes_in(tree, ast.Store)
        missing |= used & ours - documented
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pongbox"):
                missing |= {alias.name for alias in node.names} - documented
    assert not missing - {"index", "exploration"}  # a list's, and an example's own setting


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

"""What a student's .py file holds, read without running it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ... import players
from ...utils.files.text_file import read_source

_NOT_PLAYERS = {"Experience", "ModulePolicy", "Policy", "Turn"}
_PLAYER_CLASSES = {name for name in dir(players) if name[0].isupper()} - _NOT_PLAYERS
_LOOKS_LIKE_AN_ENTRY = re.compile(r"^\s*(def\s+act\b|act\s*=|(from|import)\s+pongbox)", re.M)


@dataclass
class Script:
    path: Path
    defined: set[str] = field(default_factory=set)  # the names that it gives, at its top level
    imported: set[str] = field(default_factory=set)  # the modules, by their first name
    taken: dict[str, tuple[str, str]] = field(default_factory=dict)  # by name: its module and name
    bases: set[str] = field(default_factory=set)  # of its classes, as written
    mentioned: set[str] = field(default_factory=set)  # the parts of its strings, as of paths
    does_work: bool = False  # whether it runs loops or calls at its top level, as a script does
    is_broken_entry: bool = False  # whether it cannot be parsed, and looks meant as an entry

    @classmethod
    def read(cls, path: Path) -> "Script":
        text = ""
        try:
            return cls._of(path, ast.parse(text := read_source(path)))
        except Exception:  # its own process will say what is wrong with it, if anything is
            return cls(path, is_broken_entry=not text or bool(_LOOKS_LIKE_AN_ENTRY.search(text)))

    @classmethod
    def _of(cls, path: Path, tree: ast.Module) -> "Script":
        script = cls(path)
        for node in _top_level(tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                script.defined.add(node.name)
                script.bases |= {ast.unparse(base) for base in getattr(node, "bases", ())}
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                script.defined.add(node.id)
        for node in ast.walk(tree):
            script._note(node)
        working = ast.For, ast.While, ast.If, ast.Assert, ast.With
        script.does_work = any(
            isinstance(one, working)
            or (isinstance(one, ast.Expr) and isinstance(one.value, ast.Call))
            for one in tree.body
        )
        return script

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            self.imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            self.imported.add(module := node.module.partition(".")[0])
            self.taken |= {one.asname or one.name: (module, one.name) for one in node.names}
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            self.mentioned |= set(re.split(r"[/\\:]", node.value))

    def has_player_class(self, neighbours: dict[str, "Script"]) -> bool:
        """Return whether a class of its own comes from pongbox's, directly or through a helper."""
        for base in self.bases:
            module, name = self.taken.get(base, (base.partition(".")[0], base.rpartition(".")[2]))
            if name in _PLAYER_CLASSES and "pongbox" in self.imported and base not in self.defined:
                return True
            others = {key: one for key, one in neighbours.items() if one is not self}
            if module in others and others[module].has_player_class(others):
                return True
        return False

    def is_entry(self, neighbours: dict[str, "Script"]) -> bool:
        """A script that only imports `act` is trying it out, unless it is there to pass it on."""
        takes_act = "act" in self.taken or ("*" in self.taken and self.path.stem == "main")
        passes_it_on = takes_act and (self.path.stem == "main" or not self.does_work)
        has_own = "act" in self.defined or self.has_player_class(neighbours)
        return has_own or self.is_broken_entry or (passes_it_on and not self.is_test)

    @property
    def is_test(self) -> bool:
        return bool(re.search(r"(^|_)tests?(_|$)|^conftest$", self.path.stem.lower()))


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    """Yield what runs on import, which leaves out functions' bodies and the part for `__main__`."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.If) and "__main__" in ast.unparse(child.test)):
            yield child
            if not isinstance(child, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.BinOp):
                yield from _top_level(child)


def scripts_in(folder: Path) -> dict[str, Script]:
    """Return a folder's .py files, by their names as modules."""
    files = (one for one in sorted(folder.iterdir()) if one.suffix.lower() == ".py")
    return {one.stem: Script.read(one) for one in files if one.is_file() and one.name[:2] != "._"}

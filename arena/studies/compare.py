"""Tuning several learners equally, and measuring them against the yardsticks and each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from matplotlib.figure import Figure

from ...players.store.specs import Spec
from ...utils.errors import UserError
from ...utils.user_code.files import blaming_user_files
from ..pages import render_page
from ..settings import CompareSettings
from .groups import Group
from .model_selection import ModelSelection, name_of
from .results import Results
from .study import MOST_MEETING


@blaming_user_files()
def compare(*learners: Any, quiet: bool = False, **settings: Any) -> "Comparison":
    """Compare learners' specs or classes, given one by one or as a list.

    The settings are the command's flags.
    """
    s = CompareSettings.parse(settings, "compare")
    is_list = len(learners) == 1 and isinstance(learners[0], list | tuple)
    given = learners[0] if is_list else learners
    specs = {str(spec.options.get("label", name_of(spec))): spec for spec in map(Spec.parse, given)}
    if not 2 <= len(specs) == len(given) <= MOST_MEETING:
        raise UserError(
            f"compare takes 2 to {MOST_MEETING} learners, each with its own spec or label=."
        )
    page = s.out.expanduser() if s.out and s.out.suffix.lower() == ".html" else None
    s = s.model_copy(update={"out": page.with_suffix("")}) if page else s
    search = ModelSelection("compare", specs, s, quiet)
    study = search.study
    if page and page.exists() and not study.record.exists():
        raise UserError(f"'{page}' already exists and is never overwritten. Give another --out.")
    with search.opened():
        search.tune()
        groups = search.on_fresh_seeds({name: (name, search.winner(name)) for name in specs})
        page = page or study.path / "compare.html"
        result = Comparison(study.path, groups, study.meetings(groups), search.tuners, page)
        result.write_files()
    return result


@dataclass(frozen=True, repr=False)
class Comparison(Results):
    """What `compare` found. Its summary has the best learner first."""

    page: Path  # compare.html

    row_key: ClassVar = "learner"

    @property
    def _listed(self) -> Sequence[Group]:
        return sorted(self.groups, key=lambda group: -fmean(group.scores))

    @property
    def _spending(self) -> Sequence[str]:
        return "frames", "seconds"

    def _summary_of(self, group: Group) -> dict[str, Any]:
        runs = [str(path) for path in group.paths]
        return {"spec": group.spec} | super()._summary_of(group) | {"runs": runs}

    def _cells(self, group: Group, row: Mapping[str, Any]) -> dict[str, str]:
        says_more = any(one.spec != one.name for one in self.groups)
        return super()._cells(group, row) | {"spec": group.spec if says_more else ""}

    def plot(self) -> Figure:
        """Return a figure of each learner's score, with a dot for each seed."""
        return self.findings.scores_figure()

    def write_files(self) -> None:
        super().write_files()
        title = f"{len(self.groups)} learners compared"
        render_page("studies/page.html", self.page, title=title, study=self.findings)

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"page": self.page}

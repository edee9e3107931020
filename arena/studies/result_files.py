"""The files that every study writes: its tables as Markdown, LaTeX and CSV, and its figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ...training.curves.figures import save_figure
from ...utils.files.atomic import write_text
from ...utils.files.csv_file import write_csv
from ...utils.files.text_tables import as_markdown
from .findings import FINDINGS, Findings


def write_results(
    folder: Path, found: Findings, data: Mapping[str, Any], figures: Mapping[str, Figure]
) -> None:
    """Write a study's results. `data` is what `--json` gives."""
    markdown = [table.as_markdown() for table in found.tables]
    markdown += [as_markdown(paragraph) + "\n" for paragraph in found.protocol.split("\n\n")]
    write_text(folder / "summary.md", "\n".join(markdown))
    write_text(folder / "summary.tex", "\n".join(table.as_latex() for table in found.tables))
    write_text(folder / "protocol.txt", found.protocol + "\n")
    write_text(folder / FINDINGS, found.model_dump_json())
    for name in ("summary", "differences", "head_to_head", "curves"):
        write_csv(folder / f"{name}.csv", map(_flat, data[name]))
    beats = (
        {"setting": name, "other": other, "probability": probability}
        for name, own in data["beats"].items()
        for other, probability in own.items()
    )
    write_csv(folder / "beats.csv", beats)
    (folder / "head_to_head.pdf").unlink(missing_ok=True)  # the rows may no longer meet
    for name, figure in figures.items():
        save_figure(figure, folder / f"{name}.pdf")


def as_pairs(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={text}" for key, text in settings.items())


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return a dict of a summary as a row of a CSV file."""
    flat = {}
    for key, value in row.items():
        if key.endswith(("interval", "_range")):
            start = key.removesuffix("interval").removesuffix("range")
            flat[f"{start}low"], flat[f"{start}high"] = value or (None, None)
        elif key == "tests":
            for name, test in value.items():
                low, high = test["interval"] or (None, None)
                flat[f"under {name}"] = test["score"]
                flat[f"under {name} low"], flat[f"under {name} high"] = low, high
        elif key in ("aids", "also_differs_in"):
            flat[key] = " ".join(value) if key == "aids" else as_pairs(value)
        elif key not in ("scores", "runs"):
            flat[key] = value[0] if isinstance(value, list) else value  # a sweep's [mean, radius]
    return flat

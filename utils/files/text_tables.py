"""Tables for people. Every cell is text, and stays text in HTML, Markdown and LaTeX."""

import html
import re
from typing import NamedTuple

_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or it would be read as an argument of the line break before it
    "*": "{*}",
}


def as_markdown(text: str) -> str:
    text = re.sub(r"[\\`*_|$~!]|\](?=[(\[])", r"\\\g<0>", " ".join(text.split()))
    return html.escape(text, quote=False)


def _for_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


class TextTable(NamedTuple):
    """The first column is set to the left, and the others to the right."""

    caption: str
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, caption: str, rows: list[dict[str, str]]) -> "TextTable":
        """Make a table of rows that have their cells by heading. Empty columns are left out."""
        header = [heading for heading in rows[0] if any(row[heading] for row in rows)]
        return cls(caption, header, [[row[heading] for heading in header] for row in rows])

    def as_text(self) -> str:
        rows = [self.header, *self.rows] if self.header else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
            for first, *rest in rows
        ]
        return "\n".join(filter(None, [self.caption, *lines]))

    def as_html(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            start = f'<{tag} style="text-align: left">'
            starts = [start, *[f"<{tag}>"] * (len(cells) - 1)]
            pairs = zip(starts, map(html.escape, cells), strict=True)
            return "<tr>" + "".join(f"{start}{cell}</{tag}>" for start, cell in pairs) + "</tr>"

        body = line(self.header, "th") + "".join(line(row, "td") for row in self.rows)
        return f"<p>{html.escape(self.caption)}</p><table>{body}</table>"

    def as_markdown(self) -> str:
        header, *rows = (
            f"| {' | '.join(map(as_markdown, row))} |" for row in (self.header, *self.rows)
        )
        rule = "|---|" + "--:|" * (len(self.header) - 1)
        return "\n".join([as_markdown(self.caption), "", header, rule, *rows, ""])

    def as_latex(self) -> str:
        """Return the table as LaTeX that needs no package."""
        header, *rows = (
            " & ".join(map(_for_latex, row)) + r" \\" for row in (self.header, *self.rows)
        )
        start = [r"\begin{table}", r"\centering", rf"\caption{{{_for_latex(self.caption)}}}"]
        start += [rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}", r"\hline"]
        end = [r"\hline", r"\end{tabular}", r"\end{table}", ""]
        return "\n".join([*start, header, r"\hline", *rows, *end])


class ShownAsTables:
    """A result that shows itself as tables, in a notebook and at Python's prompt."""

    def tables(self) -> list[TextTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(table.as_text() for table in self.tables())

    def _repr_html_(self) -> str:
        return "".join(table.as_html() for table in self.tables())


def percent(rate: float | None, digits: int = 1) -> str:
    return "" if rate is None else f"{rate:.{digits}%}"

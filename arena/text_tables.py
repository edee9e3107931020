"""Tables for documents. Every cell is text, and stays text in Markdown and in LaTeX."""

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


def _for_markdown(text: str) -> str:
    text = re.sub(r"[\\`*_|$~!]|\](?=[(\[])", r"\\\g<0>", " ".join(text.split()))
    return html.escape(text, quote=False)


def _for_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


class TextTable(NamedTuple):
    """The first column is set to the left, and the others to the right."""

    caption: str
    header: list[str]
    rows: list[list[str]]

    def as_markdown(self) -> str:
        header, *rows = (
            f"| {' | '.join(map(_for_markdown, row))} |" for row in (self.header, *self.rows)
        )
        rule = "|---|" + "--:|" * (len(self.header) - 1)
        return "\n".join([_for_markdown(self.caption), "", header, rule, *rows, ""])

    def as_latex(self) -> str:
        """Return the table as LaTeX that needs no package."""
        header, *rows = (
            " & ".join(map(_for_latex, row)) + r" \\" for row in (self.header, *self.rows)
        )
        start = [r"\begin{table}", r"\centering", rf"\caption{{{_for_latex(self.caption)}}}"]
        start += [rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}", r"\hline"]
        end = [r"\hline", r"\end{tabular}", r"\end{table}", ""]
        return "\n".join([*start, header, r"\hline", *rows, *end])

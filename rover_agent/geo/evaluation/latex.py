"""The editor-by-category table as LaTeX."""

from collections.abc import Mapping, Sequence
from typing import Any

from rover_agent.geo.evaluation.reporting import CATEGORY_LEGEND, category_table, provenance

_ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as options of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)


def _escaped(text: str) -> str:
    one_line = "".join(letter if letter.isprintable() else " " for letter in text)
    return one_line.translate(_ESCAPES)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def latex_table(results: Mapping[str, Any]) -> str:
    """Return a `table` environment for `\\input`, whose caption gives the version and the judge."""
    headings, *editors, counts = category_table(results, between="--")
    caption = _escaped(f"{CATEGORY_LEGEND} {provenance(results)}")
    lines = [
        r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit the page.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption}}}",
        r"\label{tab:strict-accuracy}",
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}",
        r"\toprule",
        _row(headings),
        r"\midrule",
        *map(_row, editors),
        r"\midrule",
        _row(counts),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"

"""Tables of text as Markdown and LaTeX. Whatever a cell holds, it stays text."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

_MARKDOWN = str.maketrans({mark: f"\\{mark}" for mark in "\\`*_[]<>|&~$"})

_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        # At the start of a row, `[` and `*` would be read as arguments of the `\\` before it.
        **{mark: f"{{{mark}}}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        "\N{PLUS-MINUS SIGN}": r"$\pm$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{MINUS SIGN}": "$-$",
        "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
        "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
        "\N{INFINITY}": r"$\infty$",
    }
)


def markdown(headers: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: Collection[str] = ()) -> str:
    """Return a GitHub-flavoured pipe table, with the `numeric` columns aligned right."""
    head, *body = _padded(headers, rows, numeric, markdown_text)
    rule = [
        "-" * (len(cell) - 1) + (":" if header in numeric else "-") for header, cell in zip(headers, head, strict=True)
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *body))


def latex(headers: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: Collection[str] = ()) -> str:
    """Return a `tabular` in the style of booktabs, with the `numeric` columns aligned right."""
    head, *body = (rf"{' & '.join(cells)} \\" for cells in _padded(headers, rows, numeric, latex_text))
    columns = "".join("r" if header in numeric else "l" for header in headers)
    opening = rf"\begin{{tabular}}{{{columns}}} % needs \usepackage{{booktabs}}"
    return "\n".join([opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])


def markdown_text(text: str) -> str:
    """Return a text on one line, with all that Markdown reads as markup within a line escaped."""
    return " ".join(text.split()).translate(_MARKDOWN)


def latex_text(text: str) -> str:
    """Return a text on one line, escaped for LaTeX."""
    escaped = " ".join(text.split()).translate(_LATEX)
    return re.sub(r"-(?=-)", "-{}", escaped)  # Two hyphens in a row would be set as a dash.


def _padded(
    headers: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str], escape: Callable[[str], str]
) -> list[list[str]]:
    """Return the headers and the rows, escaped, each cell as wide as its column."""
    lines = [[escape(cell) for cell in cells] for cells in (headers, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if header in numeric else str.ljust for header in headers]
    return [[pad(cell, width) for pad, cell, width in zip(pads, cells, widths, strict=True)] for cells in lines]

"""Tables as Markdown and LaTeX."""

import html
import re

import pytest
from markdown_it import MarkdownIt

from rlcompare.reporting.tables import latex, markdown

LABELS = ["a|b", "_x_ *y*", "<b>&amp;</b>", "[link](x) ![i](y)", "`code` $1$ ~~z~~", "back\\slash\\", "end\\|"]


@pytest.mark.parametrize("label", LABELS)
def test_markdown_renders_a_label_as_it_was_written(label):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(markdown([label, "n"], [[label, "1"]]))
    cells = re.findall(r"<t[hd]>(.*?)</t[hd]>", page)
    assert not any("<" in cell for cell in cells)
    assert list(map(html.unescape, cells)) == [label, "n", label, "1"]


def test_latex_escapes_every_special_character():
    row = latex(["h"], [[r"[a_b] 5% & #1 $x^2$ ~{y} \input <|> --"]]).splitlines()[4]
    assert row == (
        r"{[}a\_b{]} 5\% \& \#1 \$x\textasciicircum{}2\$ \textasciitilde{}\{y\} \textbackslash{}input "
        r"\textless{}\textbar{}\textgreater{} -{}- \\"
    )


@pytest.mark.parametrize("write", [markdown, latex])
def test_a_line_break_in_a_cell_does_not_end_its_row(write):
    assert write(["h"], [["two\n\nlines"]]) == write(["h"], [["two lines"]])


def test_numeric_columns_are_aligned_right():
    assert markdown(["entry", "n"], [["sb3", "5"]], numeric=["n"]).splitlines()[1] == "| ----- | --: |"
    assert latex(["entry", "n"], [], numeric=["n"]).startswith(r"\begin{tabular}{lr}")

"""Figures, the HTML page, and tables as Markdown and LaTeX. Every statistic shown here comes from `analysis`."""

"""From stored runs to curves, scores and verdicts. The methods are described in docs/statistics.md.

An *entry* is a set of runs that differ by seed alone. A *task* is an environment, a budget and an evaluation: only
entries of one task are ranked. The seed is the sampling unit everywhere.

`entries.read_entries(stores, labels)`
    The run table of one or several stores, with `entry` (a key), `name` (unique within a task), `task_name`, `store`.
`curves.seed_curves(runs)`, `curves.training_curves(runs)`, `curves.metric_curves(runs)`
    A row for each point of each run: `run` (the index in `runs`), `entry`, `seed`, `steps`, `episodes`, `seconds`,
    `value`.
`curves.mean_curves(curves, x)`
    The mean and 95% band over seeds: `entry`, `x`, `mean`, `low`, `high`, `seeds`.
`comparison.compare(store, ...)`
    A `Comparison`: frames of answers, runs, scores, entries, verdicts and aggregates, and the notes to show with them.
    It gets there in steps. `questions` says which entries are set against each other, and `contests` makes a `ranking`
    of their `sides`. `wins` tests one pair, `standings` holds a question's claims to one error rate, and `sequential`
    shares that among looks. `answers` chooses, `advice` says what would settle the rest, and `sentences` words both.
`display.tables(comparison)`
    The same as `Table`s of text, for the terminal, HTML, Markdown and LaTeX alike.
`attribution.search(points, measure)`, `ablation.read_ablations(store)`
    Dividing a gap among the differences of two entries, and the results of that which a store holds.
`measures.MEASURES`
    What each measure is called, its unit, and which way is better.
"""

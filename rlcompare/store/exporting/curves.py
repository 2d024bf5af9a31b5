"""Exports with files for each run: PFRL's scores.txt and TensorBoard's events."""

import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.errors import InputError
from rlcompare.store.exporting.tables import batches
from rlcompare.store.schema import OWN_PROTOCOL

SCORES_FILE, ARGUMENTS_FILE, EVENTS_FILE = "scores.txt", "args.txt", "events.out.tfevents.0.rlcompare"
#: TensorBoard itself draws at most this many points of a curve.
_MOST_POINTS = 1000

Run = Mapping[str, Any]


def each_run(runs: pd.DataFrame, *tables: str) -> Iterator[tuple[Run, list[pd.DataFrame]]]:
    """Yield each run with its rows of these tables."""
    for parts in zip(*(batches(runs, table) for table in tables), strict=True):
        places = [(rows, rows.groupby("run_id").indices) for _, rows in parts]
        for run in parts[0][0].to_dict("records"):
            yield run, [rows.iloc[indices.get(run["run_id"], [])] for rows, indices in places]


def scores_text(run: Run, evaluations: pd.DataFrame) -> bytes:
    """Return a line for each evaluation, in PFRL's eight columns. What is not known is nan."""
    lines = ["steps\tepisodes\telapsed\tmean\tmedian\tstdev\tmax\tmin"]
    episodes, seconds, returns = (
        evaluations[name].to_numpy(float) for name in ("train_episodes", "train_seconds", "episode_return")
    )
    for step, rows in sorted(evaluations.groupby("step").indices.items()):
        point = returns[rows]
        spread = [np.median(point), point.std(ddof=1) if len(point) > 1 else 0.0, point.max(), point.min()]
        if len(point) == 1 and run["protocol"] != OWN_PROTOCOL:  # The one row may be a mean of many episodes.
            spread = [np.nan] * 4
        numbers = (str(float(number)) for number in (seconds[rows[0]], point.mean(), *spread))
        lines.append("\t".join([str(step), f"{episodes[rows[0]]:.0f}", *numbers]))
    return "\n".join([*lines, ""]).encode()


def arguments_text(run: Run) -> bytes:
    """Return the args.txt that names the run for whoever reads its scores.txt, `rlcompare import` included."""
    names = ("library", "library_version", "algorithm", "env", "seed", "label", "status", "entry_id", "task_id")
    return json.dumps({name: run[name] for name in names if pd.notna(run[name])} | {"steps": run["budget"]}).encode()


def require_tensorboard() -> None:
    try:
        import tensorboard.summary.writer.record_writer  # noqa: F401
    except ImportError as error:
        raise InputError(f"This export needs TensorBoard ({error}). Install it: pip install tensorboard") from error


def events(run: Run, evaluations: pd.DataFrame, episodes: pd.DataFrame, metrics: pd.DataFrame) -> bytes:
    """Return an event file with the run's curves. Its clock counts training seconds from the run's start."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    start = run["started"].timestamp() if pd.notna(run["started"]) else 0.0
    content = io.BytesIO()
    writer = RecordWriter(content)
    writer.write(Event(wall_time=start, file_version="brain.Event:2").SerializeToString())
    # Statistics have no clock of their own, but lie at the evaluation points.
    metrics = metrics.assign(train_seconds=metrics["step"].map(evaluations.groupby("step")["train_seconds"].first()))
    curves = [
        (f"{section}/{column}", rows, column)
        for section, rows in (("evaluation", evaluations), ("training", episodes))
        for column in ("episode_return", "episode_length")
    ] + [(f"library/{name}", rows, "value") for name, rows in metrics.groupby("name")]
    for tag, rows, column in curves:
        for step, value, seconds in _points(rows, column):
            event = Event(wall_time=start + seconds, step=step)
            event.summary.value.add(tag=tag, simple_value=value)
            writer.write(event.SerializeToString())
    return content.getvalue()


def _points(rows: pd.DataFrame, column: str) -> Iterator[tuple[int, float, float]]:
    """Yield the step, mean and seconds of each point. A long curve is averaged over neighbouring steps."""
    values = rows[column].to_numpy(float)
    known = ~np.isnan(values)
    steps, place = np.unique(rows["step"].to_numpy()[known], return_inverse=True)
    if len(steps) > _MOST_POINTS:
        bins = np.arange(len(steps)) * _MOST_POINTS // len(steps)
        steps, place = steps[np.flatnonzero(np.diff(bins, append=_MOST_POINTS))], bins[place]
    seconds = np.nan_to_num(rows["train_seconds"].to_numpy(float))
    means = ((np.bincount(place, each[known]) / np.bincount(place)).tolist() for each in (values, seconds))
    return zip(steps.tolist(), *means, strict=True)

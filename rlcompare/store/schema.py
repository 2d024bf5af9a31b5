"""The four tables, as explicit Arrow schemas."""

import pyarrow as pa

FORMAT_VERSION = 1

FINISHED, RUNNING, FAILED, INTERRUPTED = "finished", "running", "failed", "interrupted"

#: How the `error` of an interrupted run begins if a limit or a callback ended it, which may depend on how it did.
STOPPED = "It was stopped"
OUT_OF_TIME = f"{STOPPED} at its time limit"

#: In `host`, under "agent", of a run whose agent's child had no core of its own.
SHARED_CORE = "shares its worker's core"
#: In `host`, under "learners", of a run whose asynchronous learners lived in a child.
WITH_TRANSPORT = "timed with their transport"

#: The `protocol` of runs that rlcompare trained itself. An imported run has "imported:<kind>".
OWN_PROTOCOL = "rlcompare"

KEYS = pa.schema(
    [
        ("run_id", pa.string()),
        ("library", pa.string()),
        ("algorithm", pa.string()),
        ("env", pa.string()),
        ("seed", pa.int64()),
    ]
)

_EPISODE = [
    ("step", pa.int64()),
    ("episode", pa.int64()),
    ("episode_return", pa.float64()),
    ("episode_length", pa.int64()),
    ("terminated", pa.bool_()),
    ("success", pa.bool_()),  # Null unless the environment's last info says.
    ("train_seconds", pa.float64()),
]

_RUN = [
    ("entry_id", pa.string()),  # Equal for runs that differ by seed alone: only those are pooled.
    ("task_id", pa.string()),  # Equal under one environment, budget and evaluation: only those are ranked.
    ("label", pa.string()),
    ("library_version", pa.string()),
    ("mode", pa.string()),  # "matched" or "defaults".
    ("protocol", pa.string()),
    ("status", pa.string()),
    ("error", pa.string()),
    ("budget", pa.int64()),
    ("steps", pa.int64()),  # Taken so far; the budget, once finished.
    ("best_step", pa.int64()),  # The evaluation point of the best policy.
    ("resumed_at", pa.list_(pa.int64())),  # The steps of the snapshots that it went on from.
    ("train_seconds", pa.float64()),
    ("cpu_seconds", pa.float64()),  # Over the same stretches as train_seconds.
    ("queued_seconds", pa.float64()),  # The part of train_seconds spent waiting for a core.
    ("eval_seconds", pa.float64()),
    ("started", pa.timestamp("ms", tz="UTC")),
    ("device", pa.string()),
    ("jobs", pa.int64()),  # How many runs the command trained at once.
    ("caveats", pa.list_(pa.string())),  # Sentences that every comparison shows beside this run.
    # The rest is JSON text.
    ("spec", pa.string()),  # A study that repeats this one run.
    ("native", pa.string()),  # What the library was given.
    ("explanation", pa.string()),  # How each setting got there.
    ("versions", pa.string()),
    ("host", pa.string()),
    ("design", pa.string()),  # The sequential test that chose how many seeds to run; null if the user chose.
    ("dependencies", pa.string()),  # What the user's environment and plugin read; null if neither is the user's.
    ("ranked_as", pa.string()),  # Its task_id and entry_id had n_envs not rounded its interval; null if it did not.
    ("format_version", pa.int64()),
]

SCHEMAS = {
    "run": pa.schema([*KEYS, *_RUN]),
    "evaluations": pa.schema([*KEYS, *_EPISODE, ("train_episodes", pa.int64()), ("actual_step", pa.int64())]),
    "episodes": pa.schema([*KEYS, *_EPISODE]),
    "metrics": pa.schema([*KEYS, ("step", pa.int64()), ("name", pa.string()), ("value", pa.float64())]),
}

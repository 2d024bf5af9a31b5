"""Stable-Baselines3's monitor.csv and evaluations.npz, with the settings that rl-zoo3 keeps beside them."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from rlcompare.errors import InputError
from rlcompare.store.importing.log import Log, metrics_table
from rlcompare.store.importing.monitors import by_run, frame_skip, is_named_for_evaluation, reset_steps, run_folder
from rlcompare.store.importing.sheet import Header, Sheet, find_header
from rlcompare.store.importing.sidecars import read_settings, seed_in, stated, take, whole

COLUMNS = ("r", "l", "t")
#: `make_vec_env` numbers the monitors of one run's environments.
_NUMBERED = re.compile(r"\d+\.monitor\.csv")
#: More than a monitor's line takes.
_LINE_BYTES = 200


@dataclass(frozen=True)
class _Monitor:
    path: Path
    env: str | None
    #: Seconds since 1970 at which it was opened and last written.
    span: tuple[float, float]
    episodes: pd.DataFrame
    caveats: tuple[str, ...]


@dataclass(frozen=True)
class Hints:
    """What the user has said of files that do not say it themselves."""

    decimal: str | None
    env: str | None
    frame_skip: int | None


def read_files(files: Sequence[Path], hints: Hints, notify: Callable[[str], None]) -> Iterator[Log]:
    """Yield the runs that these monitors and evaluations belong to."""
    roots = {file: run_folder(file.parent) for file in files}
    archives = defaultdict(list)
    for file in (file for file in files if file.suffix == ".npz"):
        archives[roots[file]].append(file)
    named = {file for file in files if file.suffix != ".npz" and is_named_for_evaluation(file)}
    trained = {roots[file] for file in files if file not in named}
    kept = []
    for file in files:
        if (file in named and roots[file] in trained) or any(
            _repeats(file, each, hints) for each in archives[roots[file]]
        ):
            notify(f"Left out {file}: it is the monitor of an evaluation environment.")
        else:
            kept.append(file)
    for folder, own in by_run(kept).items():
        yield from _read_folder(folder, own, set(files).difference(kept), hints)


def _repeats(file: Path, archive: Path, hints: Hints) -> bool:
    """Tell whether this is a monitor with the very episodes of these evaluations."""
    if file.suffix == ".npz" or not (tables := _read_evaluations(archive, 1)):
        return False
    evaluated = tables["evaluations"]["episode_return"].to_numpy()
    if file.stat().st_size > _LINE_BYTES * (len(evaluated) + 2):  # Spares a long training log a second reading.
        return False
    seen = _read_monitor(file, hints.decimal).episodes["episode_return"].to_numpy()
    return len(seen) == len(evaluated) and len(set(seen)) > 1 and np.allclose(seen, evaluated)


def _read_folder(folder: Path, files: Sequence[Path], left_out: Collection[Path], hints: Hints) -> Iterator[Log]:
    """Yield the runs that these files of one folder belong to: nearly always one."""
    archives = [file for file in files if file.suffix == ".npz"]
    numbered = {file for file in files if _NUMBERED.fullmatch(file.name)}
    groups = [[_read_monitor(file, hints.decimal)] for file in files if file not in numbered and file not in archives]
    beside = sorted(set(folder.glob("*monitor.csv")).difference(left_out))
    if numbered:  # One environment's episodes alone would be put at the wrong steps.
        monitors = [_read_monitor(file, hints.decimal) for file in beside if _NUMBERED.fullmatch(file.name)]
        groups += [run for run in _by_time(monitors) if any(each.path in numbered for each in run)]
    if len(groups) <= 1 and len(archives) <= 1:
        own = groups[0] if groups else []
        # A folder that holds one run stands for it, so that the run is known again when more of its files are named.
        standard = all(re.fullmatch(r"(\d+\.)?monitor\.csv|evaluations\.npz", file.name) for file in files)
        alone = standard and (not own or len(own) == len(beside))
        yield _log(folder, folder if alone else files[0], own, archives[0] if archives else None, hints)
    else:
        yield from (_log(folder, group[0].path, group, None, hints) for group in groups)
        yield from (_log(archive.parent, archive, [], archive, hints) for archive in archives)


def _by_time(monitors: Sequence[_Monitor]) -> list[list[_Monitor]]:
    """Group monitors by when they ran: a run with fewer environments leaves the rest of an earlier run's in place."""
    runs: list[list[_Monitor]] = []
    for monitor in monitors:
        if run := next((run for run in runs if _ran_together([*run, monitor])), None):
            run.append(monitor)
        else:
            runs.append([monitor])
    return runs


def _ran_together(monitors: Sequence[_Monitor]) -> bool:
    spans = [monitor.span for monitor in monitors if len(monitor.episodes)]
    apart = bool(spans) and max(start for start, _ in spans) > min(end for _, end in spans)
    return not apart and len({monitor.env for monitor in monitors}) == 1


def _log(folder: Path, path: Path, monitors: Sequence[_Monitor], archive: Path | None, hints: Hints) -> Log:
    arguments, config = _zoo_settings(folder)
    env = arguments.get("env") or (monitors[0].env if monitors else _env_beside(folder))
    skip = frame_skip(config, env or hints.env, hints.frame_skip)
    tables = _read_evaluations(archive, skip) if archive else {}
    caveats = list(dict.fromkeys(caveat for monitor in monitors for caveat in monitor.caveats))
    if monitors:
        if skip is None:
            raise InputError(
                f"{monitors[0].path} does not say whether it counts the agent's steps or each repeat of an action. "
                "Give --frame-skip 4 if it is from SB3's make_atari_env, the number of repeats if it lay inside "
                "another wrapper, or --frame-skip 1 if it lay outside them all, as VecMonitor does."
            )
        tables["episodes"] = _episodes(monitors, skip)
        if skip > 1:
            caveats.append(f"The monitor counts frames; a training step was taken to be {skip} of them.")
    if len(monitors) > 1 and not arguments:
        caveats.append(
            "Numbered monitors were taken to be one run's parallel environments. If each is a run, name them "
            "seed0.monitor.csv and so on."
        )
    if start := arguments.get("trained_agent"):
        config["trained_agent"] = start
        caveats.append("Training went on from a saved agent, whose own steps are not counted.")
    configured_budget = whole(config.pop("n_timesteps", None))
    env_settings = take(config, "env_wrapper|vec_env_wrapper|env_kwargs") | take(arguments, "env_kwargs")
    return Log(
        "sb3",
        str(path),
        tables,
        names=stated(algorithm=arguments.get("algo"), env=env, seed=whole(arguments.get("seed"), least=0)),
        guesses=stated(library="sb3", seed=seed_in(f"{path.name} {folder.absolute().name} {run_folder(folder).name}")),
        other_paths=(str(archive.parent),) if archive and archive.parent != folder else (),
        settings=config,
        env_settings=env_settings,
        eval_settings=take(arguments, "eval_env_kwargs"),
        budget=whole(arguments.get("n_timesteps")) or configured_budget,
        eval_every=whole(arguments.get("eval_freq")),
        eval_episodes=whole(arguments.get("eval_episodes")) if whole(arguments.get("eval_freq")) else None,
        reset_steps=reset_steps(env or hints.env, skip) if monitors and skip else 0,
        caveats=tuple(caveats),
    )


def _zoo_settings(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return rl-zoo3's command-line arguments and hyperparameters, which lie in a folder named for the environment."""
    found = [
        file for file in (*folder.glob("args.yml"), *folder.glob("*/args.yml")) if _is_settings_folder(file, folder)
    ]
    if len(found) != 1:
        return {}, {}
    return read_settings(found[0]), read_settings(found[0].with_name("config.yml"))


def _is_settings_folder(file: Path, folder: Path) -> bool:
    """A subfolder with logs of its own is another run."""
    return file.parent == folder or not any((*file.parent.glob("*monitor.csv"), *file.parent.glob("*.npz")))


def _env_beside(folder: Path) -> str | None:
    headers = [find_header(file, COLUMNS) for file in folder.glob("*monitor.csv")]
    envs = {_note(header, "env_id") for header in headers if header}
    return envs.pop() if len(envs) == 1 else None


def _note(header: Header, name: str) -> str | None:
    """Return a value from the JSON above the header, which a spreadsheet splits into cells and quotes again."""
    found = re.search(rf'{name}"*:\s*"*([^",;\t}}]+)', "".join(header.above))
    return found[1] if found and found[1] not in ("None", "null") else None


def _read_monitor(path: Path, decimal: str | None) -> _Monitor:
    header = find_header(path, COLUMNS)
    if header is None or not set(COLUMNS) <= set(header.names):
        raise InputError(f"{path} lacks the header of a monitor file, with the columns r, l and t.")
    sheet = Sheet.read(header, COLUMNS, decimal)
    episodes = pd.DataFrame({"episode_return": sheet.numbers("r"), "episode_length": sheet.counts("l")})
    start = float(pd.to_numeric(_note(header, "t_start") or "nan", errors="coerce"))
    return _Monitor(
        path, _note(header, "env_id"), (start, start + sheet.numbers("t").max(initial=0)), episodes, sheet.caveats
    )


def _episodes(monitors: Sequence[_Monitor], skip: int) -> pd.DataFrame:
    # A run's environments step together, so each one's own count tells the steps of all.
    tables = [
        monitor.episodes.assign(
            step=monitor.episodes["episode_length"].cumsum() * len(monitors) // skip,
            episode_length=monitor.episodes["episode_length"] // skip,
        )
        for monitor in monitors
    ]
    episodes = pd.concat(tables).sort_values("step", kind="stable", ignore_index=True)
    return episodes.assign(episode=np.arange(len(episodes)))


def _read_evaluations(path: Path, skip: int | None) -> dict[str, pd.DataFrame]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if not {"timesteps", "results"} <= set(archive):
                raise InputError(f"{path} lacks the arrays 'timesteps' and 'results' that SB3's EvalCallback saves.")
            steps, returns = archive["timesteps"].astype(float), archive["results"].astype(float)
            lengths = archive["ep_lengths"].astype(np.int64) if "ep_lengths" in archive else None
            successes = _successes(archive, returns.shape[:2])
    except InputError:
        raise
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read {path} as arrays of numbers: {error}. It is damaged, or holds pickled objects, which are "
            "never loaded. Save it again as plain arrays, or leave it out."
        ) from error
    if not steps.size and not returns.size:
        return {}
    if returns.ndim == 3 and returns.shape[2] == 1:  # As early versions of SB3 saved it.
        returns = returns[..., 0]
    if returns.ndim != 2 or steps.shape != returns.shape[:1] or (lengths is not None and lengths.size != returns.size):
        raise InputError(f"{path}: 'results' has the shape {returns.shape}, not a row for each of {steps.size} steps.")
    if not ((steps >= 0) & (steps % 1 == 0)).all() or (np.diff(steps) <= 0).any():
        raise InputError(f"{path}: 'timesteps' are not rising whole numbers. Was one callback used for two runs?")
    if not (finite := np.isfinite(returns).all(axis=1)).all():
        raise InputError(f"{path}: a return at step {steps[np.argmin(finite)]:.0f} is not a finite number.")
    steps = steps.astype(np.int64)
    evaluations = {
        "step": np.repeat(steps, returns.shape[1]),
        "episode": np.tile(np.arange(returns.shape[1]), len(steps)),
        "episode_return": returns.ravel(),
        **({} if lengths is None or not skip else {"episode_length": lengths.ravel() // skip}),
    }
    return {"evaluations": pd.DataFrame(evaluations), "metrics": metrics_table(steps, successes)}


def _successes(archive: np.lib.npyio.NpzFile, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    successes = archive["successes"].astype(float) if "successes" in archive else np.empty(0)
    return {"success_rate": successes.mean(axis=1)} if len(shape) == 2 and successes.shape == shape else {}

"""Handing packs to sbatch. The script goes to it directly, so that nothing in the store is run."""

import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

from rlcompare.errors import InputError, RunError
from rlcompare.keys import KEY_VARIABLE, user_key
from rlcompare.runner.controls import Controls
from rlcompare.runner.slurm import job, queue
from rlcompare.runner.slurm.ledger import Berth, Submission
from rlcompare.runner.slurm.packing import Needs, Pack
from rlcompare.spec.cluster import Slurm

#: How long before its limit a job is told to save its runs, unless that is much of its time.
_WARNING_SECONDS = 120
#: The SBATCH_ variables that are kept, as defaults. Others could change what a job is.
_DEFAULTS = ("partition", "account", "qos", "reservation")
#: The variables of any job that this command is in are dropped, but for those that find the controller.
_OF_A_JOB = re.compile(r"(SLURMD?|SRUN|SBATCH)_|(MASTER_ADDR|MASTER_PORT|(LOCAL_)?(RANK|WORLD_SIZE))$")
_REACHING = ("SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS")


def require_slurm(store: Path) -> None:
    if missing := [name for name in ("sbatch", "squeue", "scontrol") if not shutil.which(name)]:
        raise InputError(f"--on slurm needs Slurm's commands, and {missing[0]} is not on the PATH. Use a login node.")
    if found := re.search(r"[%\\\x00-\x1f\x7f]", str(store)):
        raise InputError(f"Slurm cannot write its logs under {str(store)!r}, which has {found[0]!r}. Use another -o.")


def submit(
    packs: Sequence[Pack], slurm: Slurm, store: Path, controls: Controls, force: bool, afresh: Set[str]
) -> dict[str, Berth]:
    """Submit packs with equal needs as one array, and return each run's berth. `afresh` has ids of runs."""
    submission = Submission.create(store, [pack.runs for pack in packs])
    for index, pack in enumerate(packs):
        job.Order(pack.runs, pack.needs.workers, controls, force, afresh & {run.run_id for run in pack.runs}).write(
            submission.order_file(index)
        )
    is_array = len(packs) > 1
    options = {
        **_options(slurm, packs[0].needs),
        "job-name": submission.name,
        "array": f"0-{len(packs) - 1}" if is_array else None,
        "output": submission.log("%A_%a" if is_array else "%j"),
    }
    try:
        number = queue.send(_script(submission), options, _variables())
    except RunError as error:
        # A busy controller may take a job and still let sbatch time out.
        if not queue.jobs_named([submission.name]):
            shutil.rmtree(submission.folder)
        raise RunError(f"Slurm refused the jobs. {error}") from None
    submission.mark_sent()
    return {
        row["run_id"]: Berth(
            submission, index, row, queue.Job(f"{number}_{index}" if is_array else number, "PENDING", "")
        )
        for index, pack in enumerate(submission.packs)
        for row in pack
    }


def _script(submission: Submission) -> str:
    """With exec, and no srun, Slurm's warning reaches the job's own process and no other."""
    program = f"import sys, {job.__name__} as job; job.main(*sys.argv[1:])"
    path = [str(Path(folder).absolute()) for folder in sys.path]
    return f"#!/bin/bash\nexec {shlex.join([sys.executable, '-P', '-c', program, str(submission.folder), *path])}\n"


def _variables() -> dict[str, str]:
    """The key goes along, since the nodes need not share the user's home."""
    kept = {
        name: value for name, value in os.environ.items() if name.startswith(_REACHING) or not _OF_A_JOB.match(name)
    }
    return kept | {KEY_VARIABLE: os.fsdecode(user_key())}


def _options(slurm: Slurm, needs: Needs) -> dict[str, Any]:
    warning = min(_WARNING_SECONDS, (slurm.time or math.inf) / 4)
    return {
        **{name: value for name in _DEFAULTS if (value := os.environ.get(f"SBATCH_{name.upper()}"))},
        **slurm.model_dump(include={"partition", "account"}, exclude_none=True),
        **slurm.options,
        "time": slurm.time and math.ceil(slurm.time / 60),
        "nodes": 1,
        "cpus-per-task": slurm.cpus,
        "mem": f"{needs.memory}M",
        "gres": f"gpu:{needs.gpus}" if needs.gpus else None,
        "signal": f"B:{job.WARNING.name.removeprefix('SIG')}@{warning:.0f}",
        "requeue": True,
        "open-mode": "append",
    }

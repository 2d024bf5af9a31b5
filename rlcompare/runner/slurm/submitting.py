"""Handing packs to sbatch, through submitit."""

import io
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Sequence
from contextlib import redirect_stderr
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudpickle

from rlcompare.errors import InputError, RunError
from rlcompare.runner.controls import Controls
from rlcompare.runner.slurm import job, queue
from rlcompare.runner.slurm.ledger import Berth, Submission
from rlcompare.runner.slurm.packing import Needs, Pack
from rlcompare.spec.cluster import Slurm
from rlcompare.store import write

#: How long before its limit a job is told to save its runs, unless that is much of its time.
_WARNING_SECONDS = 120
#: The SBATCH_ variables that are kept, as defaults. All of them would overrule the script, even in naming the job.
_DEFAULTS = ("partition", "account", "qos", "reservation")
#: Submitit drops the variables of any job that this command is in, and with them these, which find the controller.
_REACHING = ("SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS")


def require_slurm(store: Path) -> None:
    if not find_spec("submitit"):
        raise InputError("--on slurm needs submitit. Install rlcompare with its extra [slurm].")
    if missing := [name for name in ("sbatch", "squeue", "scontrol", "srun") if not shutil.which(name)]:
        raise InputError(f"--on slurm needs Slurm's commands, and {missing[0]} is not on the PATH. Use a login node.")
    if found := re.search(r"[%\\\x00-\x1f\x7f]", str(store)):
        raise InputError(f"Slurm cannot write its logs under {str(store)!r}, which has {found[0]!r}. Use another -o.")


def submit(
    packs: Sequence[Pack], slurm: Slurm, store: Path, controls: Controls, force: bool, afresh: Collection[str]
) -> dict[str, Berth]:
    """Submit packs with equal needs as one array, and return each run's berth. `afresh` has ids of runs."""
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError, environment_variables
    from submitit.helpers import clean_env

    runs, needs = [pack.runs for pack in packs], packs[0].needs
    submission = Submission.create(store, runs)
    with write.replacing(submission.order_file) as file:
        cloudpickle.dump(job.Order(runs, needs.workers, controls, force, afresh), file)
    # With exec, and no srun, Slurm's warning reaches the job's own process and no other.
    executor = SlurmExecutor(submission.folder, python=f"exec {shlex.quote(sys.executable)} -P")
    executor.update_parameters(job_name=submission.name, array_parallelism=len(packs), **_parameters(slurm, needs))
    path = [str(Path(folder).absolute()) for folder in sys.path]
    reaching = {name: value for name, value in os.environ.items() if name.startswith(_REACHING)}
    try:
        # Submitit prints a refusal as well as raising it.
        with clean_env(), environment_variables(**reaching), redirect_stderr(io.StringIO()):
            sent = executor.map_array(job.main, *zip(*((submission, i, path) for i in range(len(packs))), strict=True))
    except FailedJobError as error:
        # A busy controller may take a job and still let sbatch time out.
        if not queue.jobs_named([submission.name]):
            shutil.rmtree(submission.folder)
        raise RunError(f"Slurm refused the jobs. {' '.join(str(error).split()).rstrip('.')}.") from None
    return {
        row["run_id"]: Berth(submission, index, row, queue.Job(sent[index].job_id, "PENDING", ""))
        for index, pack in enumerate(submission.packs)
        for row in pack
    }


def _parameters(slurm: Slurm, needs: Needs) -> dict[str, Any]:
    warning = min(_WARNING_SECONDS, (slurm.time or math.inf) / 4)
    options = {
        **{name: value for name in _DEFAULTS if (value := os.environ.get(f"SBATCH_{name.upper()}"))},
        **slurm.model_dump(include={"partition", "account"}, exclude_none=True),
        **slurm.options,
        "signal": f"B:{job.WARNING.name.removeprefix('SIG')}@{warning:.0f}",
        "requeue": True,
    }
    return {
        "time": slurm.time and math.ceil(slurm.time / 60),
        "cpus_per_task": slurm.cpus,
        "mem": f"{needs.memory}M",
        "gres": needs.gpus and f"gpu:{needs.gpus}",
        "wckey": None,  # A cluster that checks these would not know submitit's.
        "use_srun": False,
        "stderr_to_stdout": True,
        "additional_parameters": options,
    }

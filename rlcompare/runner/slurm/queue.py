"""Asking Slurm. Only squeue and scontrol are used, since sacct needs accounting, which a cluster may lack."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rlcompare.errors import RunError

#: The ends that say nothing against trying again.
MISHAPS = ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL")
_ENDS = (*MISHAPS, "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY", "REVOKED")


@dataclass(frozen=True)
class Job:
    #: As scancel takes it.
    id: str
    state: str
    #: Its node, or in brackets why it waits.
    place: str

    @property
    def is_alive(self) -> bool:
        return self.state not in _ENDS

    @property
    def summary(self) -> str:
        place = "" if self.place in ("", "(None)") else self.place if self.place[0] == "(" else f"on {self.place}"
        return f"{self.state.lower()} {place}".strip()


def has_slurm() -> bool:
    return shutil.which("squeue") is not None


def jobs_named(names: Collection[str]) -> dict[tuple[str, int], Job]:
    """Return anyone's jobs of these names, by name and place in their array. Those that ended stay a few minutes."""
    if not names:
        return {}
    flags = ["--all", "--array", "--noheader", "--states=all", "--format=%j|%K|%i|%T|%R"]
    lines = _ask("squeue", *flags, f"--name={','.join(names)}").splitlines()
    rows = (line.split("|", 4) for line in lines if "|" in line)
    return {(name, int(index) if index.isdigit() else 0): Job(*rest) for name, index, *rest in rows}


def array_limit() -> int:
    """Return the most jobs in one submission. It is 1 where arrays are turned off."""
    limits = re.findall(r"(?:^MaxArraySize\s*= |max_array_tasks=)(\d+)", _ask("scontrol", "show", "config"), re.M)
    return max(1, min(map(int, limits)))


def send(script: str, options: Mapping[str, object], variables: Mapping[str, str]) -> str:
    """Submit a script, which Slurm then keeps itself, and return the job's id. True stands for a switch."""
    flags = [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items() if value is not None
    ]
    answer = _ask("sbatch", *flags, script=script, variables=variables)
    if not (found := re.search(r"job (\d+)", answer)):
        raise RunError(f"sbatch named no job: {' '.join(answer.split())}")
    return found[1]


def requeue_self() -> None:
    """One task of an array has the array's own number as its SLURM_JOB_ID, which to scontrol means all the tasks."""
    task = [os.environ[name] for name in ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID") if name in os.environ]
    _ask("scontrol", "requeue", "_".join(task) or os.environ["SLURM_JOB_ID"])


def _ask(*command: str, script: str = "", variables: Mapping[str, str] = os.environ) -> str:
    # A user's standing filters, such as SQUEUE_PARTITION, would hide jobs, which would then be submitted again.
    variables = {name: value for name, value in variables.items() if not name.startswith("SQUEUE_")}
    done = subprocess.run(command, input=os.fsencode(script), env=variables, capture_output=True)
    if done.returncode:
        raise RunError(f"{command[0]} failed: {' '.join(done.stderr.decode(errors='replace').split()).rstrip('.')}.")
    return done.stdout.decode(errors="replace")

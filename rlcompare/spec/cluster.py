"""Where runs train, and what each Slurm job asks for. None of it decides a result."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from rlcompare.errors import InputError
from rlcompare.spec import values
from rlcompare.spec.nesting import merged, nested
from rlcompare.spec.sections import Count, Section

PLACES = ("local", "slurm")

_SHORTEST_JOB_SECONDS = 120
_MEGABYTES = {"m": 1, "g": 2**10, "t": 2**20}
#: The options of sbatch that a key stands for. The rest of those that rlcompare sets are what it finds its jobs by.
_KEYED = {
    **{name: name for name in ("partition", "account", "time")},
    **dict.fromkeys(("cpus-per-task", "cpus-per-gpu"), "cpus"),
    **dict.fromkeys(("gres", "gpus", "gpus-per-node", "gpus-per-task"), "gpus"),
    **dict.fromkeys(("mem", "mem-per-cpu", "mem-per-gpu"), "memory"),
}
_RESERVED = (
    *("array", "job-name", "signal", "requeue", "no-requeue", "nodes", "ntasks", "ntasks-per-node", "clusters"),
    *("output", "error", "open-mode", "wait", "wrap", "parsable", "quiet", "test-only"),
)


def _word(value: Any) -> str:
    """A line break would end the job script's comment, and sbatch takes a backslash for an escape."""
    if not isinstance(value, str | int) or not re.fullmatch(r"[^\x00-\x1f\x7f\\]+", text := str(value).strip()):
        raise ValueError(f"must be one line of plain text with no backslash, not {value!r}")
    return text


def _duration(value: Any) -> float:
    if re.fullmatch(r"[\d.]+", text := str(value).strip()):  # Minutes to Slurm, and seconds everywhere else here.
        raise ValueError(f"needs a unit, as in {text}m or {text}h")
    return values.seconds(re.sub(r"^(\d+)-(\d+):(\d\d):(\d\d)$", r"\1d\2h\3m\4s", text))


def _time(value: Any) -> float:
    if (seconds := _duration(value)) < _SHORTEST_JOB_SECONDS:
        raise ValueError(f"must be at least 2m, since Slurm may give its warning a minute early, not {value!r}")
    return seconds


def _memory(value: Any) -> int:
    found = re.fullmatch(r"(\d+\.?\d*) ?([mgt])i?b?", str(value).strip().lower())
    if not found or (megabytes := math.ceil(float(found[1]) * _MEGABYTES[found[2]])) < _MEGABYTES["g"]:
        raise ValueError(f"must be at least 1G and have a unit, as in 16G or 1500M, not {value!r}")
    return megabytes


def _gpus(value: Any) -> str:
    if not re.fullmatch(r"([\w.-]+:)?[1-9]\d*", text := str(value).strip()):
        raise ValueError(f"must be a count from 1, or a type and a count as in a100:2, not {value!r}")
    return text


def _options(value: Any) -> dict[str, str | bool]:
    if not isinstance(value, Mapping):
        raise ValueError(f"must map options of sbatch to their values, as in {{qos: high}}, not {value!r}")
    result: dict[str, str | bool] = {}
    for written, given in value.items():
        if not re.fullmatch(r"[a-z][a-z-]+", name := str(written).lstrip("-").replace("_", "-")):
            raise ValueError(f"takes the long names of sbatch's options, not {written!r}")
        if name in _KEYED:
            raise ValueError(f"cannot have {name}: give slurm.{_KEYED[name]}")
        if name in _RESERVED:
            raise ValueError(f"cannot have {name}, which rlcompare decides")
        if (text := _word(given)).lower() != "false":
            result[name] = text.lower() == "true" or text
    return result


class Slurm(Section):
    """What is left out is the cluster's default, but for memory and GPUs, which follow from the runs."""

    partition: Annotated[str, BeforeValidator(_word)] | None = None
    account: Annotated[str, BeforeValidator(_word)] | None = None
    #: Each job's limit in seconds, its cores, its GPUs as Slurm's gres spells them, and its memory in MiB.
    time: Annotated[float, BeforeValidator(_time)] | None = None
    cpus: Count = 1
    gpus: Annotated[str, BeforeValidator(_gpus)] | None = None
    memory: Annotated[int, BeforeValidator(_memory)] | None = None
    #: Short runs share a job until each of its workers has about this many seconds of them.
    pack: Annotated[float, BeforeValidator(_duration)] = 300.0
    #: The most jobs to submit at a time. Beyond it, long runs share jobs too.
    max_jobs: Count = 1000
    options: Annotated[dict[str, str | bool], BeforeValidator(_options)] = {}


def placed(on: str | None, flags: Mapping[str, Any] | None, written: Slurm | None = None) -> Slurm | None:
    """Return what jobs ask for, with `flags` over what a study has `written`, or None if the runs train here."""
    try:
        place = values.choice(on or "local", PLACES)
    except ValueError as error:
        raise InputError(f"--on {error}{'' if str(error).endswith('?') else '.'}") from None
    if place == "local":
        if flags:
            raise InputError("--slurm describes jobs, which only --on slurm submits. Add that flag.")
        return None
    given = Slurm.parse(nested(flags) if isinstance(flags, Mapping) else flags or {}, "--slurm")
    return Slurm.model_construct(**merged(*(_stated(each) for each in (written or Slurm(), given))))


def slurm_flags(texts: list[str] | None) -> dict[str, str]:
    """Read the texts of `--slurm key=value`. They are not YAML, to which an account such as 0123 is a number."""
    for text in texts or ():
        if "=" not in text:
            raise InputError(f"--slurm takes key=value, as in --slurm time=2h, not {text!r}.")
    return {key.strip(): value for key, _, value in (text.partition("=") for text in texts or ())}


def _stated(slurm: Slurm) -> dict[str, Any]:
    return slurm.model_dump(exclude_unset=True)

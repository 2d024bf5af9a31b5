"""What an SB3 monitor does not say itself: what it counts, and which evaluations belong to its run."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcompare.store.importing.sidecars import seed_in

#: The games that have ids such as Pong-v4, which look like any other environment's.
_GAMES = (
    "Adventure|AirRaid|Alien|Amidar|Assault|Asterix|Asteroids|Atlantis|BankHeist|BattleZone|BeamRider|Berzerk|Bowling"
    "|Boxing|Breakout|Carnival|Centipede|ChopperCommand|CrazyClimber|Defender|DemonAttack|DoubleDunk|ElevatorAction"
    "|Enduro|FishingDerby|Freeway|Frostbite|Gopher|Gravitar|Hero|IceHockey|Jamesbond|JourneyEscape|Kangaroo|Krull"
    "|KungFuMaster|MontezumaRevenge|MsPacman|NameThisGame|Phoenix|Pitfall|Pong|Pooyan|PrivateEye|Qbert|Riverraid"
    "|RoadRunner|Robotank|Seaquest|Skiing|Solaris|SpaceInvaders|StarGunner|Tennis|TimePilot|Tutankham|UpNDown|Venture"
    "|VideoPinball|WizardOfWor|YarsRevenge|Zaxxon"
)
_ATARI = re.compile(rf"(?:.*:)?(?:ALE/.+|.+NoFrameskip-v\d|(?:{_GAMES})(?:-ram)?(?:Deterministic)?-v[04])")
#: `AtariWrapper` begins a game with up to 30 idle frames, and each life with three steps. Few games give over six.
_IDLE_FRAMES, _STEPS_FOR_LIVES = 30, 3 * 6

_EVALUATION = r"(?:eval|evals|evaluations?|test|validation)"
_EVALUATION_NAME = re.compile(rf"(?:^|[\W_]){_EVALUATION}(?:$|[\W_])", re.IGNORECASE)
#: Folders that are named for what they hold of a run, and not for the run.
_PART_OF_RUN = re.compile(
    rf"(?:(?:{_EVALUATION}|results?|train|training|monitors?|best|model|logs?|env)[-_]?)+", re.IGNORECASE
)


def frame_skip(config: Mapping[str, Any], env: str | None, given: int | None) -> int | None:
    """Return how many of the steps that a monitor counts are one of the agent's, or None if that is not known.

    SB3 puts the monitor inside the wrappers that it is given, where it sees every repeat of an action.
    """
    wrappers = str(config.get("env_wrapper"))
    if "AtariWrapper" in wrappers:
        stated = re.search(r"frame_skip\W+([1-9]\d*)", wrappers)
        return int(stated[1]) if stated else 4
    may_repeat = re.search("skip|repeat|atari", wrappers, re.IGNORECASE) if config else _ATARI.fullmatch(env or "")
    return given if may_repeat else 1


def reset_steps(env: str | None, skip: int) -> float:
    """Return the most steps of an episode that a monitor counts, though a wrapper took them and not the agent."""
    return _IDLE_FRAMES / skip + _STEPS_FOR_LIVES if skip > 1 and _ATARI.fullmatch(env or "") else 0


def run_folder(folder: Path) -> Path:
    """Return the path without the names that any run's logs may have: `seed3` for `logs/seed3/eval`."""
    return Path(*(name for name in folder.resolve().parts if not _PART_OF_RUN.fullmatch(name)))


def is_named_for_evaluation(monitor: Path) -> bool:
    folder = monitor.absolute().parent.name
    return bool(
        _EVALUATION_NAME.search(monitor.name) or (_PART_OF_RUN.fullmatch(folder) and _EVALUATION_NAME.search(folder))
    )


def by_run(files: Sequence[Path]) -> dict[Path, list[Path]]:
    """Group SB3's files by folder, but put evaluations that lie alone with the only monitors that can be theirs."""
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    kinds = {folder: {file.suffix == ".npz" for file in own} for folder, own in folders.items()}
    evaluated = [folder for folder, own in folders.items() if kinds[folder] == {True} and len(own) == 1]
    trained: dict[Path | None, list[Path]] = {}
    for folder in (folder for folder in folders if kinds[folder] == {False}):
        trained.setdefault(run_folder(folder), []).append(folder)
    homes = {folder: trained.get(run_folder(folder)) or trained.get(_outer(folder), []) for folder in evaluated}
    claims = Counter(home for each in homes.values() for home in each)
    for folder, each in homes.items():
        if len(each) == 1 and claims[each[0]] == 1:
            folders[each[0]] += folders.pop(folder)
    return folders


def _outer(folder: Path) -> Path | None:
    """Return the run folder around this one, unless this one names a run of its own."""
    is_own_run = seed_in(folder.absolute().name) is not None or any(folder.rglob("args.yml"))
    return None if is_own_run else run_folder(folder.absolute().parent)

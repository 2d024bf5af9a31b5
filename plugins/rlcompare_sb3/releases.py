"""What other releases of SB3 have and need, for `--lib sb3==VERSION`."""

from dataclasses import replace

from rlcompare import Algorithm, Library, Pins, only

VERSIONS = ">=2.3,<3"

#: For each minor release that bounds Gymnasium below 2, a version within the bound.
_GYMNASIUM = {3: "0.29.1", 4: "1.0.0", 5: "1.0.0", 6: "1.1.1", 7: "1.2.2", 8: "1.2.2"}


def as_released(library: Library, version: tuple[int, ...]) -> Library:
    """Return the library without what that version lacks, and with the packages that it installs beside."""
    algorithms, refused = library.algorithms, dict(library.refused)
    if version < (2, 7):
        algorithms = tuple(map(_one_step, algorithms))
    if version < (2, 4):
        algorithms = tuple(algorithm for algorithm in algorithms if algorithm.name != "crossq")
        refused["crossq"] = "it came with sb3-contrib 2.4"
    return replace(library, algorithms=algorithms, refused=refused, pins=_pins(version))


def _one_step(algorithm: Algorithm) -> Algorithm:
    if "n_step" not in algorithm.mapping:
        return algorithm
    return replace(algorithm, mapping={**algorithm.mapping, "n_step": only(1, "n-step returns came with SB3 2.7")})


def _pins(version: tuple[int, ...]) -> Pins:
    is_early = version < (2, 5)  # These predate NumPy 2, and sb3-contrib did not follow their patch releases.
    contrib = (*version[:2], 0) if is_early else version
    pinned = {
        "sb3-contrib": ".".join(map(str, contrib)),
        "gymnasium": _GYMNASIUM.get(version[1]),
        "numpy": "1.26.4" if is_early else None,
        "torch": None,
    }
    return Pins(
        tuple(f"{name}=={number}" for name, number in pinned.items() if number),
        shared=tuple(name for name, number in pinned.items() if not number),
    )

"""Stacking what is said about one algorithm on one environment: preset, study, the algorithm's own values, flags."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcompare.adapter.declaration import Library
from rlcompare.errors import InputError, suggestion
from rlcompare.plan.facts import EnvFacts
from rlcompare.plan.zoo import zoo_preset
from rlcompare.registry import Registry, algorithms_of
from rlcompare.spec.files import peek, read_config
from rlcompare.spec.preset_files import SHIPPED, all_presets, is_config_path
from rlcompare.spec.request import Request
from rlcompare.spec.study import Item, Layer, Recipe, is_foreign, sentence
from rlcompare.spec.zoo_files import ZooFile, read_zoo_file


class Preset(Item):
    """An item of a study that is its own preset, so that no preset of the environment's lies beneath it."""


@dataclass(frozen=True)
class Sourced:
    layer: Layer
    #: What an error calls it; empty for the flags.
    source: str
    is_preset: bool = False


@dataclass(frozen=True)
class Choice:
    """One item of a study's `algorithms`, with any preset or file that it names read."""

    algorithm: str
    #: A preset that was named. It takes the place of the environment's.
    preset: Sourced | ZooFile | None
    #: The user's layers, earliest first.
    layers: tuple[Sourced, ...]
    #: The library whose own config file it is. No other runs it.
    owner: str | None = None


class Catalog:
    """The algorithms and presets that a request may name."""

    def __init__(self, registry: Registry, libraries: list[Library]) -> None:
        self._algorithms = sorted(
            {name for library in registry.libraries.values() for name in (*algorithms_of(library), *library.refused)}
        )
        self._registry = registry
        self._presets = all_presets(registry.libraries.values())
        self._in_study = all_presets(libraries)
        self._by_algorithm: dict[str, list[tuple[str, Recipe]]] = {}

    def choice(self, item: Recipe, request: Request) -> Choice:
        name, preset = item.algorithm, None
        layers = [Sourced(request.study, request.source)]
        flags = Sourced(request.flags, "")
        if isinstance(item, Preset):
            return Choice(name, Sourced(item, request.source, is_preset=True), (*layers, flags))
        if is_config_path(name):
            path = request.folder / Path(name).expanduser()
            if zoo := read_zoo_file(path):
                return Choice(zoo.algorithm, zoo, (*layers, Sourced(item, request.source), flags))
            if own := self._own_config(path):
                owner, recipe = own
                layers += [Sourced(item, request.source), flags]
                return Choice(recipe.algorithm, Sourced(recipe, name, is_preset=True), tuple(layers), owner)
            recipe = _read_recipe(path)
            layers.append(Sourced(recipe, name))
            name = recipe.algorithm
        if name in self._presets and name not in self._algorithms:
            recipe = _read_preset(self._presets[name])
            preset, name = Sourced(recipe, f"The preset {name}", is_preset=True), recipe.algorithm
        if (name := self._spelt(name)) not in self._algorithms:
            near = suggestion(name, [*self._algorithms, *self._presets])
            hint = near if near.endswith("?") else suggestion(name, self._algorithms)
            raise InputError(sentence(request.source, f"There is no algorithm or preset {name!r}. {hint}"))
        return Choice(name, preset, (*layers, Sourced(item, request.source), flags))

    def stack(self, choice: Choice, env: EnvFacts) -> tuple[Sourced, ...]:
        """Return all layers for an environment, earliest first. They are the same for every library."""
        if isinstance(choice.preset, ZooFile):
            sb3 = algorithms_of(self._registry.find("sb3"))[choice.algorithm]
            return (Sourced(*zoo_preset(choice.preset, sb3, env), is_preset=True), *choice.layers)
        if choice.preset:
            return (choice.preset, *choice.layers)
        presets = self._defaults(choice.algorithm)
        # Presets for Atari are made for its screen, and would not suit its RAM.
        for key in (env.id, env.id.rpartition(":")[2], env.family if env.images or env.family != "Atari" else None):
            for name, preset in presets:
                if key in preset.default_for:
                    return (Sourced(preset, f"The preset {name}", is_preset=True), *choice.layers)
        return choice.layers

    def _own_config(self, path: Path) -> tuple[str, Recipe] | None:
        """Return the library that takes a file for one of its own, and what the file says."""
        data = read_config(path)
        for library in self._registry.libraries.values() if is_foreign(data) else ():
            try:
                found = library.config_files and library.config_files.read(data)
            except InputError as error:
                raise InputError(sentence(str(path), str(error))) from None
            if found and library.config_files:
                recipe = {"algorithm": library.config_files.algorithm.name, "label": path.stem, "steps": found[1]}
                return library.name, Recipe.parse({**recipe, "native": {library.name: found[0]}}, str(path))
        return None

    def _defaults(self, algorithm: str) -> list[tuple[str, Recipe]]:
        """An algorithm's shipped presets, then those of the plugins in the study."""
        if algorithm not in self._by_algorithm:
            # Reading them all to the end would cost every command a tenth of a second.
            ordered = sorted(self._in_study.items(), key=lambda item: item[1].parent != SHIPPED)
            named = [(name, path, peek(path, "algorithm")) for name, path in ordered]
            read = [(name, _read_preset(path)) for name, path, its in named if not its or self._spelt(its) == algorithm]
            self._by_algorithm[algorithm] = [each for each in read if self._spelt(each[1].algorithm) == algorithm]
        return self._by_algorithm[algorithm]

    def _spelt(self, name: str) -> str:
        """Return a name as the libraries declare it: `PPO` is `ppo`."""
        return name if name in self._algorithms else name.lower()


def _read_recipe(path: Path) -> Recipe:
    return Recipe.parse(read_config(path), str(path))


def _read_preset(path: Path) -> Recipe:
    if (preset := _read_recipe(path)).varies:
        raise InputError(f"{path} is a preset, which has one value for each setting. Put grid and variants in a study.")
    return preset


def latest(values: Iterable[Any], default: Any = None) -> Any:
    """Return the last of the values that was given."""
    return next((value for value in reversed(list(values)) if value is not None), default)

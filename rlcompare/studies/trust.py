"""What a stored run may have imported, installed or run. A store is data, and anyone may have written its rows."""

import pkgutil
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from rlcompare.adapter.declaration import Library
from rlcompare.errors import InputError
from rlcompare.registry import discover
from rlcompare.remote.cache import Cached
from rlcompare.remote.placing import Placed, Selector
from rlcompare.runner.pool import Pool, Task
from rlcompare.spec.request import Names
from rlcompare.spec.study import Study, listed
from rlcompare.store.layout import FINISHED_FOLDER, UNFINISHED_FOLDER
from rlcompare.store.origin import StoredRun
from rlcompare.store.paths import relative, texts_in

#: Each name that needs the user's word, with what it is.
Doubts = Iterator[tuple[str, str]]

#: All that rlcompare puts into a run's spec.
_SPEC_KEYS = {"libraries", "algorithms", "envs", "steps", "evaluation", "mode", "settings", "native", "device", "seeds"}
_GYMNASIUMS = "gymnasium.wrappers"


@dataclass(frozen=True)
class Trust:
    """A run that this user trained from the current folder may name anything.

    Any other gets what the user has installed and what `allow` names. If this user trained it elsewhere, only what
    depends on the current folder is in doubt. Each method raises InputError, before anything of the kind is loaded.
    """

    run: StoredRun
    allow: Names | None = None

    def permits(self, name: str) -> bool:
        return self.run.is_from_here or self._is_allowed(name)

    def require_agent(self, library: Library) -> None:
        """Call this before the run's agent is built again in `library`."""
        self._require(self._of_installing(library), self._of_values(self.run.native))

    def require_env(self, env: Mapping[str, Any], evaluation_kwargs: Any = None, given: Any = None) -> None:
        """Call this before `env` is made. `given` holds what the user has named for it, which is not in doubt."""
        stored = set(texts_in([self.run.spec["envs"], self.run.spec["evaluation"]])) - set(texts_in(given))
        self._require(self._of_env(env, evaluation_kwargs, stored))

    def require_study(self, study: Study) -> None:
        """Call this before `study`, which is made from the run's spec, is planned."""
        if self.run.is_from_here:
            return
        plain = all(item.model_fields_set == {"algorithm"} for item in study.algorithms)
        if not plain or study.model_fields_set - {*_SPEC_KEYS, "init_from"}:
            raise InputError(f"The spec in {self.run.folder} is not one that rlcompare writes, so it is not repeated.")
        self._require(
            *map(self._of_selector, study.libraries),
            self._of_values([[item.algorithm for item in study.algorithms], study.settings, study.native]),
            *(self._of_env(env.model_dump(), study.evaluation.env_kwargs, None) for env in study.envs),
        )

    def _require(self, *doubts: Doubts) -> None:
        if self.run.is_from_here:
            return
        left = {relative(name): what for each in doubts for name, what in each if not self._is_allowed(name)}
        if left:
            whose = "was trained from another folder" if self.run.is_own else "does not bear your signature"
            named = "; ".join(f"{name!r}, {what}" for name, what in left.items())
            flags = " ".join(f"--allow {shlex.quote(name)}" if name.isprintable() else "" for name in left)
            raise InputError(
                f"The run {self.run.folder.name} {whose}, and using it could run code that you have not chosen: "
                f"{named}. If you trust that, add {flags} (in Python, allow={list(left)})."
            )

    def _is_allowed(self, name: str) -> bool:
        allowed = listed(self.allow or [])
        return name in allowed or relative(name) in allowed

    def _of_selector(self, text: str) -> Doubts:
        if Selector.parse(text).path:
            yield text, "an interpreter or a checkout"
        else:
            for library in discover().select([text]):
                yield from self._of_installing(library)

    def _of_installing(self, library: Library) -> Doubts:
        is_lacking = isinstance(library, Placed) and library.home.pins and not Cached.of(library.home).is_ready
        if is_lacking and not self.run.is_own:
            yield library.title, "which would be downloaded and installed"

    def _of_values(self, values: Any) -> Doubts:
        """RLlib imports and calls what a dotted name in its config stands for, and Minari what a dataset names."""
        for text in () if self.run.is_own else texts_in(values):
            if not re.fullmatch(r"[\w$-]*(\.\d+)?", text):
                yield text, "a value that a library could import or open"

    def _of_env(self, env: Mapping[str, Any], more_kwargs: Any, stored: set[str] | None) -> Doubts:
        """Of the texts in `env`, only those that are `stored` count, if that is given."""

        def theirs(texts: Iterable[str]) -> list[str]:
            return [text for text in texts if stored is None or text in stored]

        wrappers = {name: _module_of(name) for name in theirs(each["id"] for each in env["wrappers"])}
        modules = {name.rpartition(":")[0] for name in theirs([env["id"]])} | set(wrappers.values())
        doubts = dict(self._of_modules(modules - {"", _GYMNASIUMS}))
        yield from doubts.items()
        if self.run.is_own:
            return
        for text in theirs(texts_in([env["kwargs"], more_kwargs, [each["kwargs"] for each in env["wrappers"]]])):
            if what := self._as_argument(text):
                yield text, what
        # Telling a wrapper from another callable takes an import, so a module that is in doubt must be allowed first.
        unknown = [name for name, module in wrappers.items() if module not in doubts and not self._is_allowed(name)]
        if unknown and all(map(self._is_allowed, doubts)):
            yield from ((name, "which is no class of Gymnasium wrapper") for name in _no_wrappers(unknown))

    def _of_modules(self, modules: set[str]) -> Doubts:
        """An environment's module is looked for in the current folder first, and so is all that it imports."""
        here = Path.cwd()
        for module in sorted(modules):
            top = module.partition(".")[0]
            if PathFinder.find_spec(top, [str(here)]) and not _is_imported_from(top, here):
                yield module, "a module in the current folder"
            elif not self.run.is_own and (top in sys.stdlib_module_names or "__main__" in module.split(".")):
                yield module, "a module that holds no environment"
        if modules and not any(map(self._is_allowed, modules)):
            for name in sorted({each.name for each in pkgutil.iter_modules([str(here)])} - set(map(_top, modules))):
                if not _is_imported_from(name, here) and (self._is_in_store(here) or _is_installed(name)):
                    yield min(modules), f"whose imports would find {name!r} in the current folder"

    def _as_argument(self, text: str) -> str | None:
        """Environments import classes that their arguments name, as highway-env does, and unpickle files."""
        if re.fullmatch(r"\w+[.:][\w.:-]+", text):
            top = _top(text)
            if _is_installed(top) or PathFinder.find_spec(top, [str(Path.cwd())]):
                return "an argument that names a module"
        try:
            is_brought = bool(text) and Path(text).exists() and self._is_in_store(Path(text))
        except (OSError, ValueError):
            return None
        return "an argument that names a file in the store" if is_brought else None

    def _is_in_store(self, path: Path) -> bool:
        folder = self.run.folder.absolute()
        store = folder.parent.parent if folder.parent.name in (FINISHED_FOLDER, UNFINISHED_FOLDER) else folder
        return path.resolve().is_relative_to(store.resolve())


def _module_of(wrapper: str) -> str:
    return wrapper.replace(":", ".").rpartition(".")[0] or _GYMNASIUMS


def _top(name: str) -> str:
    return re.split("[.:]", name)[0]


def _is_imported_from(top: str, folder: Path) -> bool:
    """Tell whether the caller's own program has imported that module from the folder already."""
    file = getattr(sys.modules.get(top), "__file__", None)
    return bool(file) and Path(str(file)).resolve() in (folder / f"{top}.py", folder / top / "__init__.py")


def _is_installed(top: str) -> bool:
    """Look for a module everywhere but in the current folder, and import nothing."""
    elsewhere = [folder for folder in sys.path if Path(folder).resolve() != Path.cwd()]
    return any(finder.find_spec(top, elsewhere if finder is PathFinder else None) for finder in sys.meta_path)


def _no_wrappers(names: list[str]) -> list[str]:
    """Return those that are some other callable. It would be called with arguments of the run's choosing."""
    with Pool(1) as pool:
        modules = {name: _module_of(name) for name in names}
        (outcome,) = pool.run([Task("rlcompare.runner.wrappers:other_callables", {"modules": modules})])
    if outcome.error:
        raise InputError(f"Cannot use the run's wrappers. {outcome.error}")
    return outcome.result

"""From what the user's code touched to what it depends on."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from rlcompare.dependencies.digests import Signature, signature
from rlcompare.dependencies.hooks import Action, Event, Hooks
from rlcompare.dependencies.native import UNWATCHED
from rlcompare.dependencies.project import PLUMBING, Project, files_of, is_users
from rlcompare.dependencies.records import Dependencies, Dependency, Kind, Scope, digest

#: Of the files that were written and never read. An environment may write a log for each episode.
_MOST_WRITTEN = 200


class Watch:
    """Watches this process, and those forked from it, from now on.

    `packages` has the scopes to watch, each with the installed packages that count as the user's code. In a `trial`,
    which is brief, a file that changes is taken for the environment's own, whatever wrote it.
    """

    def __init__(self, packages: Mapping[Scope, Iterable[str]], trial: bool = False) -> None:
        self._project, own = Project(), {scope: tuple(names) for scope, names in packages.items()}
        self._hooks = Hooks(self._project, own)
        self._scopes = {scope: _Findings(self._project, names, trial) for scope, names in own.items()}
        self._hooks.install()

    def arguments(self, words: Iterable[str]) -> None:
        """Note the strings among an environment's kwargs, which may name files."""
        with self._hooks.paused():
            for word in words:
                self._hooks.name(Scope.ENVIRONMENT, word)

    def sources(self, files: Iterable[str]) -> None:
        """Note source files of the environment that ran unseen."""
        with self._hooks.paused():
            for file in files:
                self._hooks.file(Scope.ENVIRONMENT, Action.READ, file, is_own=True)

    def dependencies(self) -> dict[Scope, Dependencies]:
        """Return all that was read so far. Call it often: a file's digest is taken now, not as it is opened."""
        with self._hooks.paused(), self._project.digests:
            events, reads = self._hooks.take(), set(self._hooks.folders.reads())
            return {
                scope: findings.updated([event for event in events if event.scope is scope], reads)
                for scope, findings in self._scopes.items()
            }


class _Findings:
    """What one scope's events come to."""

    def __init__(self, project: Project, packages: tuple[str, ...], is_trial: bool) -> None:
        self._project, self._packages, self._is_trial, self._started = project, packages, is_trial, time.time_ns()
        self._targets: dict[Action, set[str]] = defaultdict(set)
        self._folders: dict[int, set[str]] = defaultdict(set)
        #: The strings of its sources, and those of them that end as a file's name does.
        self._words: set[str] = set()
        self._endings: tuple[str, ...] = ()
        #: Each file that was read, as it was then.
        self._files: dict[str, Signature | None] = {}
        #: Those that this run leaves out. Unlike a written file, one still counts if another run has it.
        self._outputs: set[str] = set()
        self._found: set[Dependency] = set()
        self._result = Dependencies()

    def updated(self, events: list[Event], reads: set[tuple[int, str]]) -> Dependencies:
        for event in events:
            self._targets[event.action].add(event.target)
        for event in events:
            self._take(event)
        native = [path for path in self._read_natively(reads) if self._files.get(path, ()) != signature(path)]
        for path in native:
            self._file(Kind.FILE if path in self._targets[Action.NAME] else Kind.NATIVE_FILE, path, signature(path))
        changed = [path for path, then in self._files.items() if self._is_trial and signature(path) != then]
        self._targets[Action.WRITE].update(changed)
        if events or native or changed:
            self._result = self._dependencies()
        return self._result

    def _take(self, event: Event) -> None:
        project, path = self._project, Path(event.target)
        match event.action:
            case Action.READ:
                self._file(Kind.FILE, event.target, event.detail and tuple(event.detail))
            case Action.RUN_SOURCE:
                self._found.add(project.dependency(Kind.SOURCE, path, event.detail))
                with suppress(OSError):
                    self._read_source(path)
            case Action.IMPORT:
                self._found.update(project.packages(path))
            case Action.WATCH:
                self._folders[event.detail].add(event.target)

    def _read_source(self, path: Path) -> None:
        source = self._project.digests.source(path)
        self._words.update(source.words)
        self._endings += tuple(name for name in map(os.path.basename, source.words) if "." in name[:-1])
        # A package that was imported before the watch began raises no event.
        for location in (location for name in source.imports if name != "rlcompare" for location in files_of(name)):
            self._found.update(self._project.packages(location))
        if str(path) in self._targets[Action.NAME]:  # It runs in a subprocess, and so do the modules beside it.
            beside = (path.with_name(f"{name}.py") for name in source.imports)
            self._found.update(self._project.dependency(Kind.SOURCE, file) for file in beside if file.exists())

    def _file(self, kind: Kind, path: str, then: Signature | None) -> None:
        now = signature(path)
        if path not in self._files and now and self._started <= now[-1] <= time.time_ns():
            # It changed after the watch began and before its first reading, so it may be output that no hook saw.
            if self._is_trial:
                self._targets[Action.WRITE].add(path)
            elif kind is Kind.NATIVE_FILE or self._targets[Action.START_PROCESS]:
                self._outputs.add(path)
        self._files.setdefault(path, then)
        if not (path in self._outputs or self._is_own(path) or (then and not now)):
            # If it has changed since it was opened, nobody can tell what was read.
            self._found.add(self._project.dependency(kind, Path(path), None if now == then else digest(then)))

    def _is_own(self, path: str) -> bool:
        made = self._targets[Action.MAKE_FOLDER]
        return path in self._targets[Action.WRITE] or bool(made and made & set(map(str, Path(path).parents)))

    def _read_natively(self, reads: set[tuple[int, str]]) -> set[str]:
        """Nothing tells which process read a file, so it counts only if the code could have asked for it.

        Where reads cannot be seen, every such file counts.
        """
        lost = list(self._folders) if any(number == UNWATCHED for number, _ in reads) else [UNWATCHED]
        paths = {f"{at}/{name}" if name else at for number, name in reads for at in self._folders.get(number, ())}
        for folder in (folder for number in lost for folder in self._folders.get(number, ())):
            with suppress(OSError):
                paths.update(f"{folder}/{name}" for name in os.listdir(folder))
        opened = self._targets[Action.READ]
        if not (paths := paths - opened):
            return paths
        # A suffix alone does not count if it is seen to open that kind of file in Python.
        in_python = {os.path.splitext(path)[1] for path in opened} | {".py", ".log"}
        names = set(map(os.path.basename, self._words))
        listed = self._targets[Action.LIST]
        alone = {folder for folder in listed if os.path.dirname(folder) not in listed}
        given = (self._targets[Action.NAME] | alone) - set(map(str, self._project.roots))

        def counts(path: str) -> bool:
            folder, name = os.path.split(path)
            is_within = folder in given or any(path.startswith(f"{at}/") for at in given & self._targets[Action.NAME])
            suffix = os.path.splitext(name)[1]
            is_spelled = path in given or (name in names and suffix != ".py")
            return is_spelled or ((is_within or name.endswith(self._endings)) and suffix not in in_python)

        return {path for path in paths if counts(path) and signature(path) and is_users(path, self._packages)}

    def _variables(self) -> set[str]:
        names = set(self._targets[Action.VARIABLE])
        if self._targets[Action.ALL_VARIABLES]:  # Of a copy, those count that the code spells out, or the start of.
            words = {word.upper() for word in self._words}
            starts = tuple(word for word in words if word.endswith("_") and word.strip("_"))
            spelled = (name for name in self._project.variables if name.upper() in words or name.startswith(starts))
            names.update(name for name in spelled if not PLUMBING.fullmatch(name))
        return names

    def _listings(self) -> Iterator[Path]:
        """A listing counts for the kinds of file that were read from it, or for all if there were none.

        A walk through a tree also passes folders of no concern. Each of its folders counts for the
        kinds that were read from any.
        """
        listed, suffixes = self._targets[Action.LIST] - self._targets[Action.MAKE_FOLDER], defaultdict(set)

        def top(folder: str) -> str:
            return top(parent) if (parent := os.path.dirname(folder)) in listed and parent != folder else folder

        for folder, suffix in {(os.path.dirname(path), os.path.splitext(path)[1]) for path in self._files if listed}:
            suffixes[top(folder)].add(suffix)
        for folder in listed:
            is_plain = top(folder) == folder and Path(folder) not in self._project.roots and not self._is_own(folder)
            yield from (Path(folder, f"*{suffix}") for suffix in suffixes[top(folder)] - {""} or [""] * is_plain)

    def _written(self) -> Iterator[Path]:
        own = sorted(filter(os.path.lexists, self._targets[Action.WRITE] | self._targets[Action.MAKE_FOLDER]))
        unread = [path for path in own if path not in self._files]
        for path in map(Path, (*(path for path in own if path in self._files), *unread[:_MOST_WRITTEN])):
            yield from (path, path.with_name("*"), path.with_name(f"*{path.suffix}"))
        yield from {Path(path).with_name(f"*{Path(path).suffix}") for path in self._outputs}

    def _dependencies(self) -> Dependencies:
        project, variables = self._project, self._variables()
        self._found.update(project.dependency(Kind.LISTING, path) for path in self._listings())
        seen = {project.hiding(each, variables) for each in self._found} | set(map(project.variable, variables))
        written = (Dependency(Kind.FILE, *project.name(path), "") for path in set(self._written()))
        record = Dependencies(frozenset(seen), frozenset(project.hiding(each, variables).mark for each in written))
        return Dependencies(record.read, record.written)

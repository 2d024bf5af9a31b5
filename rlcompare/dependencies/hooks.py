"""Noting what the user's code touches as it runs, in this process and in those forked from it."""

import json
import os
import re
import shlex
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import StrEnum
from itertools import islice
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from rlcompare.dependencies.digests import Signature, signature
from rlcompare.dependencies.native import FolderWatch
from rlcompare.dependencies.project import PLUMBING, Project, is_users
from rlcompare.dependencies.records import Scope

#: The modules of ours that call into an environment. What the user's code does beneath any other is an agent's doing.
_ENVIRONMENT_CALLERS = frozenset(f"rlcompare.protocol.{name}" for name in ("instances", "making", "copying"))
#: These read source files and list folders for Python's own ends.
_MACHINERY = ("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "linecache")
_MOST_FOLDERS = 2000
_OF_A_STORE = ("locks", "unfinished")
_CONFIGURATIONS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".env", ".xml", ".urdf", ".sdf")
_LONGEST_CONFIGURATION = 2**16
#: Has a slash or a suffix. In quotes, it may have spaces.
_PATH_LIKE = re.compile(
    r"""(?<=["'])[^"'\n]{1,255}\.[A-Za-z]\w*(?=["'])|(?<![\w.~/-])[\w.~/-]*(?:/|\.[A-Za-z])[\w.~/-]*"""
)


class Action(StrEnum):
    READ = "read"
    WRITE = "write"
    MAKE_FOLDER = "make_folder"
    LIST = "list"
    RUN_SOURCE = "run_source"
    IMPORT = "import"
    VARIABLE = "variable"
    ALL_VARIABLES = "all_variables"
    START_PROCESS = "start_process"
    #: A string that was given to the code, and may be a path.
    NAME = "name"
    #: A folder, or a link to a file, is watched from now on.
    WATCH = "watch"


class Event(NamedTuple):
    scope: Scope
    action: Action
    #: An absolute path, or the name of a variable.
    target: str = ""
    #: A file's signature, a source's digest, or a watch's number.
    detail: Any = None


class Hooks:
    """`packages` are the installed ones that count as the user's code, for each scope that is watched.

    An audit hook stays for good, so this is for a process that does one job.
    """

    def __init__(self, project: Project, packages: Mapping[Scope, tuple[str, ...]]) -> None:
        self._project, self._packages = project, packages
        self.folders = FolderWatch()
        self._journal = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._taken = 0
        self._noted: set[Event] = set()
        self._thread = threading.local()
        self._all_packages = tuple(name for names in packages.values() for name in names)
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "exec": self._exec,
            "import": lambda scope, _, file, *__: self._library(scope, file),
            "ctypes.dlopen": self._library,
            "sqlite3.connect": self._database,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "os.mkdir": self._make_folder,
            "os.rename": lambda scope, _, new, *__: self.file(scope, Action.WRITE, new),
            "subprocess.Popen": lambda scope, _, words, folder, __: self._command(scope, words, folder),
            "os.posix_spawn": lambda scope, _, words, __: self._command(scope, words),
            "os.system": self._command,
        }

    def install(self) -> None:
        handlers, environ_class = self._handlers, os._Environ
        look_up, iterate = environ_class.__getitem__, environ_class.__iter__
        copying: deque[Any] = deque()

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                self._handle(event, handlers[event], arguments)

        # Python audits no reading of a variable. A copy of them all, as for a subprocess, asks for each in its turn.
        def watched_iterate(environ: Any) -> Any:
            self._handle("variable", self._all_variables, ())
            copying.clear()
            copying.extend(iterate(environ))
            return iterate(environ)

        def watched_look_up(environ: Any, name: Any) -> Any:
            if not (copying and copying.popleft() == name):
                copying.clear()
                self._handle("variable", self._variable, (name,))
            return look_up(environ, name)

        sys.addaudithook(audit)
        environ_class.__getitem__, environ_class.__iter__ = watched_look_up, watched_iterate  # type: ignore[method-assign]

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._thread.is_paused = getattr(self._thread, "is_paused", False), True
        try:
            yield
        finally:
            self._thread.is_paused = before

    def take(self) -> list[Event]:
        """Return the events since the last call."""
        descriptor = self._journal.fileno()
        text = os.pread(descriptor, os.fstat(descriptor).st_size - self._taken, self._taken)
        whole = text[: text.rfind(b"\n") + 1]
        self._taken += len(whole)
        events = map(json.loads, whole.splitlines())
        return [Event(Scope(scope), Action(action), *rest) for scope, action, *rest in events]

    def file(self, scope: Scope, action: Action, name: Any, is_own: bool = False) -> None:
        if not (path := _absolute(name)) or not (is_own or is_users(path, self._packages[scope])):
            return
        found: Signature | None = signature(path)
        if action is Action.READ and found and path.endswith(".py"):
            self.source(scope, path)
        elif action is Action.WRITE or found or not os.path.lexists(path):
            is_new = self._note(Event(scope, action, path, None if action is Action.WRITE else found))
            if is_new and action is Action.READ:
                self._names_in(scope, path)

    def source(self, scope: Scope, path: str) -> None:
        """Note a file's code as it is about to run, and begin to watch the folders that it may read from."""
        source = self._project.digests.source(Path(path))
        if self._note(Event(scope, Action.RUN_SOURCE, path, source.digest[:16])):
            beside = Path(path).parent
            for folder in (self._project.roots[0], beside, beside.parent):
                self._watch(scope, [str(folder)])
                for word in source.words:
                    self._watch_around(scope, os.path.join(folder, word))

    def name(self, scope: Scope, word: str, folder: Any = None) -> str:
        """Note an argument, which may be the path of something that compiled code will read. Return that path."""
        path = os.path.abspath(os.path.join(folder or "", os.path.expanduser(word)))
        if word and os.path.exists(path) and self._note(Event(scope, Action.NAME, path)):
            self._watch_around(scope, path)
            self._names_in(scope, path)
        return path

    def _names_in(self, scope: Scope, path: str) -> None:
        """Note the paths that a configuration or a model names."""
        if path.endswith(_CONFIGURATIONS) and (found := signature(path)) and found[0] <= _LONGEST_CONFIGURATION:
            for word in set(_PATH_LIKE.findall(Path(path).read_text(errors="replace"))):
                self.name(scope, word)
                self.name(scope, word, os.path.dirname(path))

    def _handle(self, event: str, handler: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        if getattr(self._thread, "is_paused", False):
            return
        with self.paused(), suppress(Exception):  # A bad argument is for the call itself to refuse.
            runs = arguments[0].co_filename if event == "exec" and hasattr(arguments[0], "co_filename") else None
            if scope := self._scope(sys._getframe(2), event, runs or (arguments[1] if event == "import" else None)):
                handler(scope, *arguments)

    def _scope(self, frame: FrameType | None, event: str, imported: str | None) -> Scope | None:
        """Tell whose doing an event is. What an installed package reads as it is imported goes by its version."""
        if event == "import" and not imported:
            return None
        packages = self._all_packages
        by_user, is_direct = bool(imported and is_users(imported, packages)), True
        while frame:
            module = frame.f_globals.get("__name__") or ""
            if module.startswith("rlcompare."):
                scope = Scope.ENVIRONMENT if module in _ENVIRONMENT_CALLERS else Scope.AGENT
                # The variables that an agent's library reads for itself are as little its doing as in any other agent.
                counts = scope is Scope.ENVIRONMENT or (by_user and (is_direct or event != "variable"))
                return scope if counts and scope in self._packages else None
            if not by_user and not (by_user := is_users(frame.f_code.co_filename, packages)) and not imported:
                is_data = frame.f_back and frame.f_back.f_globals.get("__name__") == "pkgutil"
                if frame.f_code.co_name == "<module>" or (module.startswith(_MACHINERY) and not is_data):
                    return None
                is_direct = is_direct and frame.f_code.co_filename.startswith("<frozen")
            frame = frame.f_back
        return next(iter(self._packages))  # A thread, which does not tell who started it.

    def _note(self, event: Event) -> bool:
        if is_new := event not in self._noted:
            self._noted.add(event)
            self._journal.write(f"{json.dumps(event)}\n".encode())
        return is_new

    def _open(self, scope: Scope, name: Any, _: Any, flags: int) -> None:
        """A file that is opened for both counts as read, unless it is new or a trial sees it change."""
        is_made = flags & os.O_CREAT and not signature(name)
        writes = is_made or flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND)
        self.file(scope, Action.WRITE if writes else Action.READ, name)

    def _database(self, scope: Scope, name: Any) -> None:
        path, _, options = os.fsdecode(name).removeprefix("file:").partition("?")
        if path not in ("", ":memory:"):
            self._open(scope, path, None, os.O_RDONLY if "mode=ro" in options else os.O_RDWR | os.O_CREAT)

    def _exec(self, scope: Scope, code: Any) -> None:
        if (path := _absolute(getattr(code, "co_filename", None))) and signature(path):
            self._note(Event(scope, Action.IMPORT, path))
            if is_users(path, self._packages[scope]):
                self.source(scope, path)

    def _library(self, scope: Scope, name: Any) -> None:
        if (path := _absolute(name)) and signature(path):
            self._note(Event(scope, Action.IMPORT, path))
            self.file(scope, Action.READ, path)

    def _list(self, scope: Scope, name: Any) -> None:
        path = _absolute("." if name is None else name)
        if path and is_users(f"{path}/", self._packages[scope]) and not _is_no_data(Path(path)):
            self._note(Event(scope, Action.LIST, path))
            self._watch(scope, [path])

    def _make_folder(self, scope: Scope, name: Any, *_: Any) -> None:
        if (path := _absolute(name)) and not os.path.lexists(path) and is_users(f"{path}/", self._packages[scope]):
            self._note(Event(scope, Action.MAKE_FOLDER, path))

    def _command(self, scope: Scope, command: Any, folder: Any = None) -> None:
        self._note(Event(scope, Action.START_PROCESS))
        for part in map(os.fsdecode, [command] if isinstance(command, str | bytes | os.PathLike) else command):
            words = [part]
            with suppress(ValueError):
                words += shlex.split(part)
            for word in words:
                path = self.name(scope, word.rpartition("=")[2], folder and os.fsdecode(folder))
                if path.endswith(".py") and signature(path):
                    self.file(scope, Action.READ, path)

    def _variable(self, scope: Scope, key: Any) -> None:
        name = os.fsdecode(key) if isinstance(key, str | bytes) else "_"
        if not PLUMBING.fullmatch(name) and self._note(Event(scope, Action.VARIABLE, name)):
            self.name(scope, self._project.variables.get(name, ""))

    def _all_variables(self, scope: Scope) -> None:
        self._note(Event(scope, Action.ALL_VARIABLES))

    def _watch_around(self, scope: Scope, path: str) -> None:
        """Watch a named folder and all within it, or the folder of a named file."""
        path = os.path.normpath(path)
        if not os.path.isdir(path):
            self._watch(scope, [os.path.dirname(path)])
        elif not any(root.is_relative_to(path) for root in self._project.roots):
            self._watch(scope, islice(_tree(path), _MOST_FOLDERS))

    def _watch(self, scope: Scope, folders: Iterable[str]) -> None:
        for folder in folders:
            if os.path.isdir(folder) and is_users(f"{folder}/", self._packages[scope]) and self._add(scope, folder):
                # A file that is read through a link raises no event in the link's folder.
                with suppress(OSError), os.scandir(folder) as entries:
                    for entry in entries:
                        if entry.is_symlink() and entry.is_file():
                            self._add(scope, entry.path)

    def _add(self, scope: Scope, path: str) -> bool:
        return self._note(Event(scope, Action.WATCH, path, self.folders.add(path)))


def _absolute(name: Any) -> str | None:
    """A descriptor has no name."""
    return os.path.abspath(os.fsdecode(name)) if isinstance(name, str | bytes | os.PathLike) else None


def _is_no_data(folder: Path) -> bool:
    """Tell a store or git's own folder, which a walk through the project passes and which change all the time."""
    return any(
        at.name == ".git" or all((at / part).is_dir() for part in _OF_A_STORE) for at in (folder, *folder.parents)
    )


def _tree(top: str) -> Iterator[str]:
    for folder, inner, files in os.walk(top, followlinks=True):
        if "pyvenv.cfg" in files or _is_no_data(Path(folder)):
            inner.clear()
        else:
            inner[:] = [name for name in inner if not name.startswith((".", "__"))]
            yield folder

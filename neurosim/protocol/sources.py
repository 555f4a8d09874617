"""The files that a run is made from: the protocol, the modules beside it, and the user's model files."""

import ast
import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from neurosim.language.diversion import diverting
from neurosim.language.library import without_set

ELSEWHERE = "elsewhere-"  # numbered folders for model files that do not lie within the protocol's folder
_LARGEST_MODEL = 10_000_000  # bytes; a larger file is no model, and is left for its reader to refuse

_homes: set[str] = set()  # the folders of the protocols that this process has loaded
_seen: dict[Path, bytes] = {}  # their modules, as they were then


class Sources:
    """`files` has their bytes, by path from the protocol's folder. `models` has those paths by the names that
    the protocol calls its model files. `stand_ins` are copies to read in place of the files of those names.
    """

    def __init__(self, protocol: Path, stand_ins: Mapping[str, Path]) -> None:
        self._home = protocol.resolve().parent
        self._stand_ins = dict(stand_ins)
        self.files: dict[str, bytes] = {}
        self.models: dict[str, str] = {}
        self._add_code(PurePosixPath(protocol.name), protocol)

    def _add_code(self, name: PurePosixPath, path: Path) -> None:
        if str(name) in self.files or not path.is_file():
            return
        self.files[str(name)] = path.read_bytes()
        for module in _imported(self.files[str(name)], name.parent.parts):
            for depth in range(1, len(module) + 1):
                *package, last = module[:depth]
                for each in (PurePosixPath(*package, f"{last}.py"), PurePosixPath(*package, last, "__init__.py")):
                    self._add_code(each, self._home / each)

    def make_importable(self, first: bool) -> None:
        """Let the protocol import the modules beside it as they are now, and not their namesakes of another folder.

        A run's copies come `first`, because they must hide their originals.
        """
        _homes.add(home := str(self._home))
        place = 0 if first else next((k for k, each in enumerate(sys.path) if each in _homes), len(sys.path))
        if sys.path[place : place + 1] != [home]:
            sys.path.insert(place, home)
        loaded, stale = [], False
        for name, content in list(self.files.items())[1:]:
            module, path = name.removesuffix(".py").removesuffix("/__init__").replace("/", "."), self._home / name
            if (file := getattr(sys.modules.get(module), "__file__", None)) and not _is_installed(module, file):
                loaded.append(module)
                stale |= Path(file).resolve() != path.resolve() or _seen.get(path, content) != content
            _seen[path] = content
        for module in loaded if stale else ():
            del sys.modules[module]

    def noting(self, on_change: Callable[[], None] = lambda: None) -> contextlib.AbstractContextManager[None]:
        """Keep each model file that is read within the block."""

        def route(asked: Path) -> Path:
            path = self._stand_ins.get(str(asked), asked)
            if str(asked) not in self.models and path.is_file() and path.stat().st_size <= _LARGEST_MODEL:
                place = asked.parent.resolve() / asked.name
                inside = place.is_relative_to(self._home)
                name = place.relative_to(self._home).as_posix() if inside else self._unused_name(path.name)
                self.files[name], self.models[str(asked)] = path.read_bytes(), name
                on_change()
            return path

        return diverting(route)

    def forget(self, value: object) -> None:
        """If a parameter's value names a model file, read that file and not its stand-in."""
        if isinstance(value, str | os.PathLike):
            self._stand_ins.pop(str(Path(without_set(value)[0])), None)

    def _unused_name(self, file: str) -> str:
        names = (f"{ELSEWHERE}{count}/{file}" for count in range(1, len(self.files) + 2))
        return next(each for each in names if each not in self.files)


def _is_installed(module: str, file: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names or "site-packages" in Path(file).parts


def _imported(source: bytes, package: tuple[str, ...]) -> Iterator[list[str]]:
    """The parts of each name that may be a module, wherever in the file it is imported."""
    with contextlib.suppress(SyntaxError, ValueError):  # running the file gives the better message
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                modules = [each.name.split(".") for each in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = package[: len(package) + 1 - node.level] if node.level else ()
                modules = [[*start, *filter(None, (node.module or "").split(".")), each.name] for each in node.names]
            else:
                continue
            yield from (each for each in modules if each[0] != "neurosim")

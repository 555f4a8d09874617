"""The files that a result depends on: neurosim's own, and those that a point reads."""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import sys
import sysconfig
import threading
from pathlib import Path
from typing import Any

import platformdirs

from neurosim.language.library import library_files
from neurosim.protocol.loading import protocol_files

MISSING = "missing"
_PACKAGE = Path(__file__).parent.parent
_NUMERICAL = ("llvmlite", "numba", "numpy", "scikit-learn", "scipy")
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC


def installation() -> dict[str, str]:
    """What every point runs on. Nothing in it says where, so that machines can be compared."""
    sources = [*sorted(_PACKAGE.rglob("*.py")), *library_files().values(), *protocol_files().values()]
    return {
        "Python": sysconfig.get_python_version(),
        "neurosim": hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16],
        **{name: importlib.metadata.version(name) for name in _NUMERICAL},
    }


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    ours = [_PACKAGE, library_files()["lif"].parent, protocol_files()["lif_firing"].parent]
    system = ["/etc", "/proc", "/sys", "/usr/lib", "/usr/share", sysconfig.get_path("stdlib")]
    system += [sysconfig.get_path("platstdlib"), os.path.join(platformdirs.user_cache_dir(), "matplotlib")]
    return tuple(os.path.join(folder, "") for folder in [*map(str, ours), *system])


def is_installed(path: str) -> bool:
    """Whether a file belongs to neurosim, Python, a package or the system, and not to the user."""
    in_a_package = not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
    return in_a_package or os.path.join(path, "").startswith(_installed_folders())


def file_digest(path: str) -> str:
    """Of a file's bytes, or of the names in a folder."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isdir(path):
            return hashlib.sha256(repr(sorted({*os.listdir(path)} - {"__pycache__"})).encode()).hexdigest()
        if os.path.isfile(path):  # reading a pipe or a device would use it up, or never end
            status = os.stat(path)
            return _content_digest(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return MISSING


@functools.cache
def _content_digest(path: str, stamp: tuple[int, ...]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Inputs:
    """Notes each of the user's modules, models and data files that this process reads from now on.

    The notes add up over points, because what one point has read may serve the next from memory.
    """

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._written: set[str] = set()
        self._thread = threading.local()
        _installed_folders()  # finding them reads files
        sys.addaudithook(self._hear)
        stat = os.stat

        @functools.wraps(stat)
        def noting_absence(path: Any, **options: Any) -> Any:  # `os.path.exists` raises no audit event
            try:
                return stat(path, **options)
            except FileNotFoundError:
                self._hear("open", (path, "r", os.O_RDONLY))
                raise

        os.stat = noting_absence

    def note(self, path: str, unless_a_folder: bool = False) -> None:
        if path in self._written or is_installed(path) or path.endswith(".kernel"):
            return
        self._thread.is_hashing = True
        try:
            if not (unless_a_folder and os.path.isdir(path)):
                self.digests[path] = file_digest(path)
        finally:
            self._thread.is_hashing = False

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.mkdir", "os.listdir", "os.scandir") or getattr(self._thread, "is_hashing", False):
            return
        if not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if event in ("os.listdir", "os.scandir"):
            if path not in sys.path:  # which every import lists
                self.note(path)
        elif event == "os.mkdir" or arguments[2] & _WRITING:
            for output in (path, os.path.dirname(path)):
                self._written.add(output)
                self.digests.pop(output, None)
        elif path.endswith(".pyc") and not is_installed(path):
            # Python then reads the source. Bytecode would hide it, and misses an edit within the same second.
            raise FileNotFoundError(path)
        else:
            self.note(path, unless_a_folder=True)

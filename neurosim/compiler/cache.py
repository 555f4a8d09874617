"""Compiled kernels, kept in memory and on disk.

An entry is a self-contained object file behind its checksum. It is written under a temporary name
and renamed, so no process sees half of one; and loading it needs LLVM but not Numba, which is most of
what makes a warm start quick.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

Readers = tuple[tuple[str, str], ...]

_SYMBOL = "neurosim_kernel"
_lock = threading.Lock()
_engines: list[Any] = []  # each owns a kernel's machine code, which must outlive every network


def cache_folder() -> Path:
    return Path(os.environ.get("NEUROSIM_CACHE") or platformdirs.user_cache_dir("neurosim"))


def cached(description: object, make: Callable[[], bytes]) -> bytes:
    """Machine code from the disk, or else from `make`. The description must tell it from all other."""
    key = hashlib.sha256(repr((_toolchain(), description)).encode()).hexdigest()
    path = cache_folder() / f"{key}.kernel"
    if (code := _read(path)) is not None:
        return code
    from filelock import FileLock

    # Of the processes of a sweep, the first compiles and the others wait. Keys share lock files, to keep those few.
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, NotImplementedError):  # without a writable folder, each must compile
            held.enter_context(FileLock(path.parent / "locks" / key[:2]).acquire(poll_interval=0.01))
        if (code := _read(path)) is None:
            _write(path, code := make())
    return code


@functools.cache
def kernel_address(source: str, readers: Readers, gpu: bool = False) -> int:
    """The address of the machine code for a kernel, given how it reads each of its arguments."""

    def compiled() -> bytes:
        from neurosim.compiler.native import compile_to_object

        return compile_to_object(source, dict(readers), gpu, _machine(), _SYMBOL)

    with _lock:
        code = cached((source, readers, gpu), compiled)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines.append(engine)
        return engine.get_function_address(_SYMBOL)


@functools.cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    triple, cpu, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


@functools.cache
def _toolchain() -> str:
    """All that shapes machine code, beside the kernel's own source."""
    here = Path(__file__).parent
    files = [
        *sorted((here.parent / "primitives").glob("*.py")),
        *(here / f"{each}.py" for each in ("native", "cuda", "status")),
    ]
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return repr((sources, llvmlite.__version__, _processor()))


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    checksum, code = entry[:32], entry[32:]
    return code if checksum == _checksum(path, code) else None


def _write(path: Path, code: bytes) -> None:
    # Without a writable folder, the next process simply compiles again.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            draft.write_bytes(_checksum(path, code) + code)
            draft.replace(path)

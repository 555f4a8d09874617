"""The GPU, through its driver; and Numba's CUDA simulator in its place."""

import ctypes
import functools
import importlib.util
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from neurosim.compiler.cache import Readers, cached
from neurosim.errors import InputError, SimulationError
from neurosim.primitives import WARP

Kernels = tuple[tuple[str, Readers], ...]
Launch = Callable[..., None]  # takes the blocks, the threads in each, and the time loop's arguments

LESS_MEMORY = 'Record less, use precision="float32" or a smaller network, or run with device="cpu"'


def card() -> "Card | Simulator":
    """Never the CPU in silence: the simulator is used only where Numba's own variable asks for it."""
    if importlib.util.find_spec("numba_cuda") is None:
        raise InputError('device="cuda" needs the extra: in the clone of neurosim, run pip install ".[cuda]"')
    return Simulator() if os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0" else _first_card()


class Card:
    lockstep = WARP

    def __init__(self) -> None:
        from cuda.bindings import driver

        self._driver, self._context = driver, None
        self._call("cuInit", 0)
        device = self._call("cuDeviceGet", 0)
        self._context = self._call("cuDevicePrimaryCtxRetain", device)
        self.processors, *capability = (
            self._call(
                "cuDeviceGetAttribute", getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{each}"), device
            )
            for each in ("MULTIPROCESSOR_COUNT", "COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR")
        )
        self._capability = capability[0], capability[1]
        if self._capability < (7, 5):
            raise SimulationError("the GPU is older than compute capability 7.5")
        self.loop = functools.cache(self._loop)

    def _call(self, function: str, *arguments: Any) -> Any:
        if self._context is not None:
            self._driver.cuCtxSetCurrent(self._context)  # each of Python's threads has its own
        error, *results = getattr(self._driver, function)(*arguments)
        if error.name == "CUDA_ERROR_OUT_OF_MEMORY":  # it is handed out in pages, and other programs take some too
            raise InputError(f"the GPU has run out of memory. {LESS_MEMORY}")
        if error:
            raise SimulationError(f"the GPU's driver answered {function} with {error.name}")
        return results[0] if results else None

    def free_bytes(self) -> int:
        return self._call("cuMemGetInfo")

    def allocate(self, size: int) -> int:
        return int(self._call("cuMemAlloc", size))

    def release(self, address: int) -> None:
        self._call("cuMemFree", address)

    def upload(self, address: int, array: np.ndarray) -> None:
        self._call("cuMemcpyHtoD", address, array.ctypes.data, array.nbytes)

    def download(self, address: int, array: np.ndarray) -> None:
        self._call("cuMemcpyDtoH", array.ctypes.data, address, array.nbytes)

    def _loop(self, kernels: Kernels, block: int) -> Launch:
        def compiled() -> bytes:
            from neurosim.compiler.cuda import compile_to_cubin

            return compile_to_cubin(kernels, self._capability, block)

        code = np.frombuffer(cached((kernels, self._capability, block, self._driver.CUDA_VERSION), compiled), np.uint8)
        function = self._call("cuModuleGetFunction", self._call("cuModuleLoadData", code.ctypes.data), b"time_loop")

        def launch(blocks: int, threads: int, *words: int) -> None:
            arguments = words, (ctypes.c_int64,) * len(words)
            # A cooperative launch has all blocks running at once, which the barrier needs.
            self._call("cuLaunchCooperativeKernel", function, blocks, 1, 1, threads, 1, 1, 0, 0, arguments)

        return launch


@functools.cache
def _first_card() -> Card:
    try:
        return Card()
    except Exception as error:  # a missing library has no error type of its own
        raise InputError(
            'device="cuda" found no NVIDIA GPU that it can use. Install the driver, and check that nvidia-smi lists '
            f'a GPU and CUDA_VISIBLE_DEVICES does not hide it; or use device="cpu". The cause: {error}'
        ) from None


class Simulator:
    """Its memory is apart from the arrays that it mirrors, and starts as rubbish, as a GPU's does."""

    processors, lockstep = 1, 1024  # its few threads play all of a block
    threads = 1  # the simulator takes milliseconds for each barrier among more

    def __init__(self) -> None:
        self._buffers: dict[int, np.ndarray] = {}
        self.loop = functools.cache(self._loop)

    def free_bytes(self) -> int:
        return 2**30

    def allocate(self, size: int) -> int:
        buffer = np.full(size, 0xF7, np.uint8)
        self._buffers[buffer.ctypes.data] = buffer
        return buffer.ctypes.data

    def release(self, address: int) -> None:
        del self._buffers[address]

    def upload(self, address: int, array: np.ndarray) -> None:
        ctypes.memmove(address, array.ctypes.data, array.nbytes)

    def download(self, address: int, array: np.ndarray) -> None:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)

    def _loop(self, kernels: Kernels, block: int) -> Launch:
        from neurosim.compiler.cuda import simulated

        kernel = simulated(kernels)

        def launch(blocks: int, threads: int, programs: int, length: int, report: int, *numbers: int) -> None:
            kernel[1, self.threads](self._words(programs), length, self._words(report), *numbers)

        return launch

    def _words(self, address: int) -> np.ndarray:
        return self._buffers[address].view(np.int64)

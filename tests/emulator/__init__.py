"""A GPU for tests, which runs the PTX that NVIDIA's compiler makes of the time loop, on many blocks.

Numba's simulator runs neither that code nor more than one block. This machine also gives threads their turns in
random order, and stops at what a real one may get away with: a data race, or an access outside an allocation.
"""

import concurrent.futures
import functools
import multiprocessing
import os

import numpy as np

from emulator import machine, ptx
from neurosim.compiler.cache import cached
from neurosim.engine.gpu.card import Card

_ALIGNMENT = 256  # of an allocation; so much lies unused between two


class GpuFault(Exception):
    pass


class Emulator:
    """It takes the place of a `Card`. An address is an index into its memory."""

    lockstep = Card.lockstep

    def __init__(self, seed, processors=3, size=2**31):
        self.processors, self.grids = processors, set()
        self._memory, self._allocated = np.zeros(size, np.uint8), np.zeros(size, bool)
        self._sizes, self._top = {}, _ALIGNMENT
        self._rng = np.random.default_rng(seed)
        self.loop = functools.cache(self._loop)

    def free_bytes(self):
        return len(self._memory) - self._top

    def allocate(self, size):
        address = self._top
        self._top += (size // _ALIGNMENT + 2) * _ALIGNMENT
        self._sizes[address] = size
        self._memory[address : address + size], self._allocated[address : address + size] = 0xF7, True
        return address

    def release(self, address):
        self._allocated[address : address + self._sizes.pop(address)] = False

    def upload(self, address, array):
        self._bytes(address, array)[:] = array.reshape(-1).view(np.uint8)

    def download(self, address, array):
        array.reshape(-1).view(np.uint8)[:] = self._bytes(address, array)

    def _bytes(self, address, array):
        if not self._allocated[address : address + array.nbytes].all():
            raise GpuFault("a copy reaches outside its allocation")
        return self._memory[address : address + array.nbytes]

    def _loop(self, kernels, block):
        program = ptx.Program(_ptx_of(kernels))

        def launch(blocks, threads, *words):
            assert blocks <= self.processors
            assert threads <= block
            self.grids.add((blocks, threads))
            shared = [self.allocate(program.shared_bytes) for _ in range(blocks)]
            registers = program.registers(threads, shared, words)
            arrays = program.code, registers, self._memory, self._allocated
            fault, thread, at, address = machine.run(*arrays, blocks, self._rng.integers(2**31))
            if fault:
                where = f"thread {thread} of {blocks} × {threads}, `{program.lines[at]}`, address {address}"
                raise GpuFault(f"{machine.Fault(fault).name}: {where}")
            for each in shared:
                self.release(each)

        return launch


def _ptx_of(kernels):
    return cached(("ptx", kernels), lambda: _compiler().submit(_compiled, kernels).result()).decode()


@functools.cache
def _compiler():
    """A process that has imported Numba's simulator cannot compile."""
    return concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _compiled(kernels):
    os.environ["NUMBA_ENABLE_CUDASIM"] = "0"
    from numba import config

    config.reload_config()
    from neurosim.compiler.cuda import compile_to_ptx

    return compile_to_ptx(kernels, (9, 0), 512).encode()

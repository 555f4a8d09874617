"""The time loop as one persistent CUDA kernel, through Numba's CUDA target. Imported only on a cache miss.

Warps are dealt to the blocks in turn, so that each task is spread over all processors. Each block has a program. It
begins with a column for each warp, its itinerary: the places of the records that it has a part in. A record has a kind,
the period, the address of a word that must not be zero, the first thread and the number of threads, and the arguments.
The kinds from 0 up are the network's kernels, which are compiled into the loop.
"""

import ctypes
import re
import types as builtin_types
from collections.abc import Sequence
from typing import Any
from unittest import mock

from numba import cuda, types

from neurosim.compiler.cache import Readers, kernel_address
from neurosim.compiler.native import as_function
from neurosim.primitives import END, HEADER, LINE, MEETING, WARP, control, device, memory

Kernels = Sequence[tuple[str, Readers]]

# A barrier empties the first-level cache, so the program is kept in shared memory if it fits.
_ROOM = 4096

# `report` gets the step reached and, at its own value, each thread's status. Two counters follow it.
# All threads learn of a status at the same meeting, and stop at the end of that step.
_TIME_LOOP = """
def time_loop(programs, length, report, counters, now, end):
    shared = cuda.shared.array(ROOM, types.int64)
    lane, blocks = cuda.threadIdx.x, cuda.gridDim.x
    program = advanced(programs, cuda.blockIdx.x * length)
    if length <= ROOM:
        for n in range(lane, length, cuda.blockDim.x):
            shared[n] = program[n]
        program = within(shared, 0)
    cuda.syncthreads()
    warp, warps, grid = lane // WARP, (cuda.blockDim.x + WARP - 1) // WARP, cuda.gridsize(1)
    me = (warp * blocks + cuda.blockIdx.x) * WARP + lane % WARP
    status = alarm = meetings = 0
    while now < end and alarm == 0:
        itinerary = advanced(program, warp)
        while itinerary[0] != END:
            record, itinerary = advanced(program, itinerary[0]), advanced(itinerary, warps)
            kind, thread, threads = record[0], {share}
            if record[1] != 1 and now % record[1] != 0:
                pass
            elif kind == MEETING:
                alarm = cuda.syncthreads_or(status) if grid > 1 else status
                if blocks > 1:
                    if lane == 0:
                        counter = counters + 8 * LINE * (meetings & 1)
                        alarm = meet(counter, 1 + (alarm << 32), blocks * (1 + (meetings >> 1))) >> 32
                    alarm = cuda.syncthreads_or(alarm)
                    meetings += 1
            elif record[2] == 0 or word_at(record[2]) != 0:
                while 0 <= thread < threads:  # one turn, but for the simulator, whose few threads play all
{calls}
                    thread += grid
        now += 1
    if me == 0:
        report[0] = now
    if status:
        report[status] = status
"""
_CALL = " " * 20 + "{word} kind == {n}: status |= kernel{n}(advanced(record, HEADER), now, thread, threads)"


def _time_loop(kernels: Sequence[Any], share: str, **helpers: Any) -> Any:
    calls = "\n".join(_CALL.format(word="elif" if n else "if", n=n) for n in range(len(kernels)))
    namespace = {"END": END, "MEETING": MEETING, "HEADER": HEADER, "LINE": LINE, "ROOM": _ROOM, "WARP": WARP}
    namespace |= {"cuda": cuda, "types": types, "__name__": __name__, **helpers}  # type: ignore[dict-item]
    namespace |= {f"kernel{n}": each for n, each in enumerate(kernels)}
    exec(_TIME_LOOP.format(calls=calls, share=share), namespace)
    return namespace["time_loop"]


def compile_to_ptx(kernels: Kernels, capability: tuple[int, int], block: int) -> str:
    """The loop for blocks of up to `block` threads. It needs neither a GPU nor its driver."""
    inlined = [
        cuda.jit(device=True, forceinline=True)(as_function(source, dict(each), True)) for source, each in kernels
    ]
    helpers = {"advanced": memory.advanced, "within": device.within, "word_at": control.word_at, "meet": device.meet}
    words = types.CPointer(types.int64)
    signature = (words, types.int64, words, types.int64, types.int64, types.int64)
    # To compile a device function, Numba asks which device there is.
    card = builtin_types.SimpleNamespace(compute_capability=capability)
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=card):
        loop = _time_loop(inlined, "me - record[3], record[4]", **helpers)
        # A processor runs one block. Unless told so, the compiler may spill registers to make room for a second.
        ptx = cuda.compile_ptx(loop, signature, cc=capability, launch_bounds=(block, 1))[0]
    return ptx.replace(re.findall(r"\.entry (\w+)", ptx)[0], "time_loop")


def compile_to_cubin(kernels: Kernels, capability: tuple[int, int], block: int) -> bytes:
    """Machine code, which a driver loads even if it is older than the compiler."""
    from cuda.bindings import nvjitlink

    ptx = compile_to_ptx(kernels, capability, block).encode()
    linker = nvjitlink.create(1, ["-arch=sm_{}{}".format(*capability)])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "time_loop")
    nvjitlink.complete(linker)
    code = bytearray(nvjitlink.get_linked_cubin_size(linker))
    nvjitlink.get_linked_cubin(linker, code)
    nvjitlink.destroy(linker)
    return bytes(code)


def simulated(kernels: Kernels) -> Any:
    """The loop for Numba's CUDA simulator. It interprets the loop, and calls the kernels as compiled for the CPU."""
    prototype = ctypes.PYFUNCTYPE(*[ctypes.c_int64] * 5)  # the simulator would take the GIL, and spin on it

    def calling(address: int) -> Any:
        function = prototype(address)
        return lambda block, *numbers: function(block.ctypes.data, *numbers)

    def advanced(words: Any, count: int) -> Any:
        return words[count:]

    def word_at(address: int) -> int:
        return ctypes.c_int64.from_address(int(address)).value

    functions = [calling(kernel_address(source, readers, True)) for source, readers in kernels]
    return cuda.jit(_time_loop(functions, "me, min(record[4], 5)", advanced=advanced, within=advanced, word_at=word_at))

"""From the text of PTX to a table of instructions. It knows those that the library's models compile to."""

import re

import numpy as np

from emulator.machine import EQUAL, GREATER, INSTRUCTION, LESS, UNORDERED, Op

_OUTCOMES = {"lt": LESS, "eq": EQUAL, "gt": GREATER, "le": LESS | EQUAL, "ge": GREATER | EQUAL, "ne": LESS | GREATER}
_ROUNDINGS = {"rmi": Op.FLOOR, "rpi": Op.CEIL, "rzi": Op.TRUNC, "rni": Op.NEAREST}
_SPELLINGS = {
    "mov": Op.MOV,
    "cvta": Op.MOV,
    "ld.param": Op.MOV,
    "mul.lo": Op.MUL,
    "mul.wide": Op.MUL,
    "ld": Op.LOAD,
    "st": Op.STORE,
    "atom.add": Op.ATOMIC,
    "ld.acquire.gpu": Op.ACQUIRE,
    "red.release.gpu.add": Op.RELEASE,
    "selp": Op.SELP,
    "shfl.sync.bfly": Op.SHFL,
    "bar.sync": Op.BAR,
    "bar.red.or": Op.BAR,
}
_TYPE = re.compile(r"[bsuf]\d+|pred")
_IMMATERIAL = {"global", "shared", "to", "uni", "nc", "rn"}  # there is one memory, and floats round to nearest
_STATEMENT = re.compile(r"(?:@(!?)(\S+)\s+)?([\w.]+)\s*(.*)", re.DOTALL)


class Program:
    def __init__(self, text):
        self._shared, size = re.search(r"\.shared .* (\w+)\[(\d+)\]", text).groups()
        self.shared_bytes = int(size)
        body = re.sub(r"//.*", "", text[text.index(".entry") :]).split("{", 1)[1]
        if ".func" in text or re.search(r"mov\.b64.*{", body):
            raise NotImplementedError("the emulator does not run NVIDIA's own `sin`, `fmod` and their kin")
        body = re.sub(r"{[^{}]*}", lambda scope: re.sub(r"%(p[12])\b", r"%inner_\1", scope[0]), body)
        self.lines, self._labels, self._places = [], {}, {}
        for statement in map(str.strip, re.split(r"(?<=:)\s|[;{}]", body)):
            if statement.endswith(":"):
                self._labels[statement[:-1]] = len(self.lines)
            elif statement and not statement.startswith((".", "prefetch")):
                self.lines.append(" ".join(statement.split()))
        self.code = np.array([self._decoded(each) for each in self.lines], INSTRUCTION)

    def registers(self, threads, shared, words):
        """A row for each thread at the launch. `shared` has the address of each block's shared memory."""
        block, lane = np.divmod(np.arange(len(shared) * threads), threads)
        known = {"%tid.x": lane, "%ctaid.x": block, "%ntid.x": threads, "%nctaid.x": len(shared)}
        known |= {f"time_loop_param_{n}": each for n, each in enumerate(words)} | {
            self._shared: np.array(shared)[block]
        }
        registers = np.empty((len(lane), len(self._places)), np.int64)
        registers[:] = list(map(_first_value, self._places))
        for name in known.keys() & self._places.keys():
            registers[:, self._places[name]] = known[name]
        return registers

    def _decoded(self, line):
        negated, guard, mnemonic, rest = _STATEMENT.fullmatch(line).groups()
        words = [each for each in mnemonic.split(".") if each not in _IMMATERIAL]
        types = [each.replace("pred", "u1") for each in words if _TYPE.fullmatch(each)] or ["u64"]
        words, operands, detail = [each for each in words if not _TYPE.fullmatch(each)], rest.split(", "), 0
        if words[0] == "setp":
            comparison = words.pop()
            detail = _OUTCOMES[comparison[:2]] | UNORDERED * comparison.endswith("u")
        op = _conversion(words[1:], *types) if words[0] == "cvt" else _operation(".".join(words), types[0])
        if op is None:
            raise NotImplementedError(f"the emulator does not know `{line}`")
        if op is Op.BRA:
            detail = self._labels[operands.pop()]
        elif op is Op.BFI:
            detail = int(operands.pop())
        elif op is Op.BAR:
            operands = operands[::2] if "red" in words else ["nowhere", "0"]
        elif words[0] in ("st", "red"):
            operands.insert(0, "nowhere")
        if address := re.search(r"\[(.+?)(?:\+(-?\d+))?\]", rest):
            operands[1], detail = address[1], int(address[2] or 0)
        names = [guard or "1", *filter(None, operands), *["nowhere"] * 4][:5]
        guard, *places = (self._places.setdefault(each, len(self._places)) for each in names)
        return op, guard, bool(negated), *places, int(types[-1][1:]), types[-1][0] == "s", detail


def _operation(name, kind):
    floats = "F_ATOMIC" if name == "red.add" else f"F_{name.upper()}"
    if kind == "f32" and name != "red.add":  # single precision is for storage, but the compiler may negate it
        floats = "SINGLE_NEG" if name == "neg" else None
    return _SPELLINGS.get(name) or Op.__members__.get(floats if kind[0] == "f" else name.upper())


def _conversion(rounding, to, source):
    match to[0] == "f", source[0] == "f":
        case False, False:
            return Op.MOV if int(to[1:]) >= 16 else None  # no register is narrower, and each reader cuts to size
        case True, False:
            return Op.FROM_INTEGER if to == "f64" and source != "u64" else None
        case False, True:
            return Op.TO_INTEGER if (rounding, to, source) == (["rzi"], "s64", "f64") else None
    return _ROUNDINGS[rounding[0]] if to == source else Op.TO_SINGLE if to == "f32" else Op.FROM_SINGLE


def _first_value(name):
    """A constant's bits; for a register, rubbish."""
    if not re.match(r"-?\d", name):
        return -0x0707070707070707
    value = int(name[2:], 16) if name[:2] in ("0d", "0f") else int(name, 0)
    return (value + 2**63) % 2**64 - 2**63

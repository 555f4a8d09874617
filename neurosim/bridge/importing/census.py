"""What Brian2 would run, from which time and with which names; and the list of what cannot be carried over."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from neurosim.bridge.brian import b2
from neurosim.bridge.importing.runners import written_by
from neurosim.errors import InputError
from neurosim.network.arguments import STEP_TOLERANCE


class Census:
    """`objects` are in the order of Brian2's step. `runners` are those that are active, and do something in it."""

    def __init__(self, network: Any, collected: Collection[Any], namespace: Mapping[str, Any]) -> None:
        self.namespace = namespace
        self._refusals: dict[str, dict[str, None]] = {}
        if collected or network is b2.magic_network:
            network = _as_magic_run_would(collected)
        self.t = float(network.t_)
        self.objects = b2.Network.sorted_objects.fget(network)
        self.runners = [each for each in self.objects if each.active and self._is_runner(each)]
        names = [each.name for each in self.objects]
        for name in {name for name in names if names.count(name) > 1}:
            self.refuse(name, "several objects have this name")
        try:
            b2.core.network._check_multiple_summed_updaters(self.objects)
        except NotImplementedError as error:
            self.refuse("the network", f"Brian2 itself refuses it: {error}")
        clocks = [each.clock for each in self.runners or self.objects if isinstance(each.clock, b2.Clock)]
        self.dt = min(float(each.dt_) for each in clocks or [b2.defaultclock])
        self._written = {id(each) for runner in self.runners for each in written_by(runner)}

    def _is_runner(self, candidate: Any) -> bool:
        for method in ("run", "before_run", "update_abstract_code"):
            if not getattr(type(candidate), method, b2.run).__module__.startswith("brian2."):
                self.refuse(candidate.name, f"its class, {type(candidate).__name__}, has a {method}() of its own")
                return False
        if isinstance(candidate, b2.NetworkOperation):
            cure = "use run_regularly, or call the function between short runs of the result"
            self.refuse(candidate.name, f"a network_operation runs Python code; {cure}")
        return isinstance(candidate, b2.CodeRunner)

    def changes(self, variable: Any) -> bool:
        """Whether a run writes this stored variable."""
        return id(variable) in self._written

    def resolve(self, group: Any, identifier: str) -> Any:
        """The variable, constant or function that Brian2 would take, or None."""
        try:
            return group.resolve_all([identifier], self.namespace, user_identifiers=())[identifier]
        except KeyError:
            return None

    def steps_in(self, seconds: float) -> int | None:
        """A time as a count of steps, if it is one."""
        steps = seconds / self.dt
        return round(steps) if abs(steps - round(steps)) < STEP_TOLERANCE**2 * max(abs(steps), 1) else None

    def period(self, clocked: Any) -> int:
        """The steps of ours in one of an object's clock."""
        if not isinstance(clocked.clock, b2.Clock):
            raise InputError("it runs at listed times; run up to each of them instead, and set the values there")
        if not (period := self.steps_in(float(clocked.clock.dt_))):
            raise InputError(f"its dt, {clocked.clock.dt}, is not a multiple of the smallest, {self.dt * b2.second}")
        return period

    def refuse(self, name: str, reason: str) -> None:
        self._refusals.setdefault(name, {})[reason] = None

    def has_refused(self, name: str) -> bool:
        return name in self._refusals

    @contextmanager
    def refusing(self, name: str) -> Iterator[None]:
        """Note bad input, and go on after the block."""
        try:
            yield
        except InputError as error:
            self.refuse(name, str(error))

    def raise_refusals(self) -> None:
        lines = [f"  {name}: {reason}" for name, reasons in sorted(self._refusals.items()) for reason in reasons]
        if lines:
            raise InputError("\n".join(["from_brian2 cannot carry these over:", *lines]))


def _as_magic_run_would(objects: Collection[Any]) -> Any:
    """Loose objects go on from the magic network's time if they have run there, and else start at zero."""
    magic = b2.magic_network
    for each in objects:
        if each._network not in (None, magic.id) and each.invalidates_magic_network:
            raise InputError(f"from_brian2: {each.name} has run in a Network that has its time; pass that Network")
    old = sorted(each.name for each in objects if each._network == magic.id)
    new = sorted(each.name for each in objects if each._network is None and each.invalidates_magic_network)
    if old and new:
        raise InputError(f"from_brian2: {old[0]} has run and {new[0]} has not, so the time is unclear; pass a Network")
    return SimpleNamespace(objects=set(objects), schedule=magic.schedule, t_=magic.t_ if old else 0.0)

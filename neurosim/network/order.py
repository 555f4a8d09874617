"""An order of work in a step other than the usual one. A network from Brian2 keeps its own in this way."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from neurosim.engine.operation import Operation, Phase

Place = tuple[int, float]  # a phase, and a rank in it
THRESHOLD = "threshold"  # the part that tests the threshold, where that is not done while integrating


class Order:
    """The places given to pieces of work. Each is known by its object, its usual phase and its `Operation.part`.

    All else stays in its usual phase, after what has been placed there.
    """

    def __init__(self) -> None:
        self.places: dict[str, Place] = {}

    def put(self, owner: Any, phase: Phase, part: str, place: Place) -> None:
        self.places[_key(owner, phase, part)] = place

    def place(self, owner: Any, phase: Phase, part: str = "") -> Place | None:
        return self.places.get(_key(owner, phase, part))

    def rank(self, scheduled: tuple[Any, Phase, Operation]) -> Place:
        owner, phase, operation = scheduled
        return self.place(owner, phase, operation.part) or (phase, math.inf)

    def tests_apart(self, population: Any) -> bool:
        """Whether the threshold has a place of its own, and so cannot be tested in the pass that integrates."""
        return self.place(population, Phase.INTEGRATE_NEURONS, THRESHOLD) is not None

    def lets_input_wait(self, projection: Any) -> bool:
        """Whether only other presynaptic spikes act between this projection's and the input that was sent ahead."""
        place = self.place(projection, Phase.ON_PRE, "pre")
        if place is None:
            return True
        between = (key for key, other in self.places.items() if place < other < (Phase.DELAYED_INPUT, 0))
        return all(key.startswith(Phase.ON_PRE.name) for key in between)


def _key(owner: Any, phase: Phase, part: str) -> str:
    return f"{phase.name} {part} {owner.name}"


def as_part(part: str, operations: Iterable[Operation]) -> Iterator[Operation]:
    for operation in operations:
        operation.part = part
        yield operation

"""What all of a network's objects do in a step, and which of them is to blame if that fails."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from neurosim.engine.operation import Operation, Phase
from neurosim.errors import SimulationError, concerning
from neurosim.network.population import Population
from neurosim.network.projection import Projection
from neurosim.network.stability import check_couplings
from neurosim.network.sums import ordered_sums

if TYPE_CHECKING:
    from neurosim.network.network import Network


def scheduled(net: Network) -> Iterator[tuple[Any, Phase, Operation]]:
    """Settle how values are stored, and give each operation with its owner and its phase."""
    net._inboxes.choose(net._projections, net._clock.step)
    for component in net._components:
        with concerning(component):
            component._prepare()
    net._plan_rests_on = check_couplings(net._projections) | net._inboxes.inputs
    for each in [*net._components, *net._recorders]:
        with concerning(each):
            yield from ((each, *pair) for pair in each._operations())
    for projection, key, cleared in ordered_sums(net._projections):
        with concerning(projection):
            yield from ((projection, Phase.SUM, each) for each in projection._sum_operations(key, cleared))
    yield from ((projection, Phase.DELAYED_INPUT, each) for projection, each in net._inboxes.drainings())
    for each in net._components:
        if isinstance(each, Projection):
            each._wiring.compact()
        elif isinstance(each, Population) and each._recent.depth:
            yield each, Phase.REMEMBER_SPIKES, each._recent.remembering(net._clock)


def diagnose(net: Network, bad_input: bool) -> None:
    """Raise the error that names what is not finite."""
    # A fault in a synapse spreads to its neurons in the same step, but seldom the other way.
    for component in sorted(net._components, key=lambda each: isinstance(each, Population)):
        component._diagnose()
    if bad_input:  # it is still on its way, or a reset has wiped it out while threads were stopping
        raise SimulationError(
            f"a synapse sent NaN or infinity by t = {net.t}. Check its statements for a division by zero"
        )

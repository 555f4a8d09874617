"""A synapse model bound to the neurons on its two sides."""

from collections.abc import Mapping
from dataclasses import replace

from neurosim.errors import InputError, concerning, unknown
from neurosim.language.checking import check_dimension
from neurosim.language.definition import MODULATOR, SYNAPSE_NAMES, Definition, expressions_of, side_of_pathway
from neurosim.language.equations import Variable
from neurosim.language.expression import ZERO, Updates, name, names_in, substitute
from neurosim.language.integrators import choose_method
from neurosim.language.models import SynapseModel
from neurosim.units.dimension import DIMENSIONLESS, TIME, Dimension


def bound(
    model: SynapseModel,
    added: Mapping[str, Variable],
    sides: Mapping[str, Definition],
    target: str | None,
    scale: Dimension,
) -> Definition:
    """Bind a model, with `added` variables, to the neurons on both `sides`, and `target` to one of their variables."""
    foreign: dict[str, Variable] = {}
    aliases: Updates = {}
    dimensions: dict[str, Dimension] = {}
    for side, neuron in sides.items():
        suffixed = {key: name(f"{key}_{side}") for key in neuron.variables}
        suffixed |= {"i": name(f"_i_{side}"), "N": name(f"_N_{side}")}
        foreign |= {f"{key}_{side}": variable for key, variable in neuron.variables.items()}
        for key in [*neuron.variables, *neuron.aliases]:
            for spelling in (f"{key}_{side}", key) if side == "post" else (f"{key}_{side}",):
                dimensions[spelling] = neuron.dimensions[key]
                aliases[spelling] = substitute(neuron.aliases.get(key, name(key)), suffixed)

    if target is not None and target not in sides["post"].variables:
        raise unknown("target", target, sides["post"].variables)
    unit = DIMENSIONLESS if target is None else sides["post"].dimensions[target] / scale
    own = {key: Variable(key, TIME, flags=frozenset({"constant"})) for key in ("delay", "dendritic_delay")}
    own["scale"] = Variable("scale", scale, flags=frozenset({"parameter"}))
    sums: dict[str, Variable] = {}
    for key, variable in {**added, **model.variables}.items():
        if "target's unit" in variable.flags:
            variable = replace(variable, dimension=unit)
        (sums if "summed" in variable.flags else own)[key] = variable
    builtin = SYNAPSE_NAMES | {MODULATOR: DIMENSIONLESS}
    aliases = {key: value for key, value in aliases.items() if key not in {*own, *builtin}}
    method, max_step = model.named_method, model.max_step
    known = dimensions | (builtin if model.is_modulated else SYNAPSE_NAMES)
    definition = Definition.of_equations(own, known, aliases, foreign, method, max_step)
    definition.target = target
    _add_sums(definition, sums)
    # Bounds, waits and intervals come first, so that no statement can write what they are made of.
    for key, pair in model.bounds.items():
        with concerning(f"the bounds of {key}"):
            low, high = (definition.constant(each, own[key].dimension) for each in pair)
            definition.bounds[key] = low, high
    pathways = {
        side if wait is None else f"{side}{k}": (wait, block) for k, (side, wait, block) in enumerate(model.events)
    }
    for pathway, (wait, _) in pathways.items():
        with concerning(f"after_{side_of_pathway(pathway)}"):
            definition.waits |= {pathway: definition.constant(wait)} if wait else {}
    definition.add_periodic(model.periodic)
    for pathway, (wait, block) in pathways.items():
        with concerning(f"{'after' if wait else 'on'}_{side_of_pathway(pathway)}"):
            definition.blocks[pathway] = definition.statements(block)
    _check_event_driven(definition)
    for key in sorted(
        names_in([*definition.summed.values(), *(s.operand for s in definition.each_step)]) & definition.totals.keys()
    ):
        raise InputError(f"{key} is summed later in a step than summed and held variables, so they cannot use it")
    return definition


def _add_sums(definition: Definition, sums: Mapping[str, Variable]) -> None:
    for key, expression in expressions_of(sums.values()).items():
        with concerning(f"summed variable {key}"):
            check_dimension(expression, sums[key].dimension, definition.dimensions)
            if key == "target":
                if definition.target is None:
                    continue
                key, expression = f"{definition.target}_post", definition.scaled(expression, definition.dimensions)
            if key not in definition.foreign:
                raise unknown("variable", key, definition.foreign)
            check_dimension(expression, definition.foreign[key].dimension, definition.dimensions)
            total = definition.foreign[key]
            if "parameter" in total.flags:
                cure = "use I_sum" if "I_sum_post" in definition.foreign else "declare one for it, as 'name : unit'"
                raise InputError(f"the sum would overwrite the neuron's parameter {total.name}; {cure}")
            if total.kind != "plain" or total.type is not float or total.flags:
                raise InputError("the neuron must declare it as 'name : unit', without equation or flags")
            definition.summed[key] = definition.expression(expression)


def _check_event_driven(definition: Definition) -> None:
    for key, derivative in definition.event_driven.items():
        with concerning(f"the event-driven variable {key}"):
            used = derivative.names & definition.event_driven.keys()
            choose_method({**dict.fromkeys(used, ZERO), key: derivative}, "exact")
            for other in sorted(derivative.names & definition.derivatives.keys()):
                raise InputError(f"it depends on {other}, which is clock-driven, so it must be too")
    with concerning("event-driven equations, which could be (clock-driven)"):
        choose_method(definition.event_driven, "exact")
    for key, expression in (definition.derivatives | definition.summed).items():
        for other in sorted(expression.names & definition.event_driven.keys()):
            raise InputError(f"{key} needs {other} in every step, so make {other} (clock-driven)")

"""The kinds of Brian2's objects, and what the code of each reads and writes."""

import ast
from collections.abc import Iterable
from typing import Any

from neurosim.bridge.brian import b2
from neurosim.errors import InputError
from neurosim.language.parser import clean_lines

StateUpdaters = (b2.groups.neurongroup.StateUpdater, b2.synapses.synapses.StateUpdater)
Thresholder, Resetter = b2.groups.neurongroup.Thresholder, b2.groups.neurongroup.Resetter
Pathway, Summer = b2.synapses.synapses.SynapticPathway, b2.synapses.synapses.SummedVariableUpdater
Subexpression, Constant = b2.core.variables.Subexpression, b2.core.variables.Constant


def whole(group: Any) -> Any:
    """The group that a subgroup is part of, or else the group itself."""
    return group.source if isinstance(group, b2.Subgroup) else group


def code_of(runner: Any) -> str:
    """The statements that the user gave to a runner."""
    if isinstance(runner, Pathway):
        return str(getattr(runner.code, "code", runner.code))
    if isinstance(runner, Resetter):
        return runner.group.event_codes[runner.event]
    generic = runner.template == "stateupdate" and not isinstance(runner, StateUpdaters)
    return runner.abstract_code if generic else ""


def syntax_of(code: Any) -> list[Any]:
    """The statements of a text. An expression is one statement."""
    try:
        return ast.parse("\n".join(clean_lines(code))).body
    except SyntaxError as error:
        raise InputError(f"bad syntax in {code.strip()[:80]!r} ({error.msg})") from None


def written_by(runner: Any) -> list[Any]:
    """The variables that a runner changes."""
    if isinstance(runner, StateUpdaters):
        names = [*runner.group.equations.diff_eq_names, "not_refractory"]
    elif isinstance(runner, Thresholder):
        names = ["lastspike", "not_refractory"]
    elif isinstance(runner, Summer):
        names = [runner.target_varname]
    else:
        lines = (part for line in clean_lines(code_of(runner)) for part in line.split(";"))
        names = [line.partition("=")[0].strip(" +-*/%") for line in lines]
        if isinstance(runner, Pathway) and runner.group.event_driven is not None:
            names += runner.group.event_driven.diff_eq_names
    return [runner.group.variables[each] for each in names if each in runner.group.variables]


def identifiers_behind(group: Any, texts: Iterable[str]) -> set[str]:
    """The names in some texts, and in the subexpressions that they use."""
    lines = [line for text in texts for line in clean_lines(text)]
    return b2.codegen.translation.get_identifiers_recursively(lines, group.variables)


def check_refractory_flags(runner: Any) -> None:
    """Brian2 has one `not_refractory` for a piece of code. Among several, it takes any, with any one's index."""
    group, texts = runner.group, [code_of(runner)]
    if isinstance(runner, StateUpdaters):
        texts = [group.equations[key].expr.code for key in group.equations.diff_eq_names]
        texts += [*group.equations.diff_eq_names, "not_refractory"]
    elif isinstance(runner, Thresholder):
        texts = [str(group.events[runner.event]), "not_refractory"]
    names = sorted(identifiers_behind(group, texts) & group.variables.keys())
    flags = {key: flag for key in names if (flag := _guard(group.variables[key])) is not None}
    if "not_refractory" in names:
        flags = dict.fromkeys([*flags, "not_refractory"], group.variables["not_refractory"])
    elif isinstance(runner, Resetter) or all(_guard(each) is None for each in written_by(runner)):
        return
    if len({(id(flag), group.variables.indices[key]) for key, flag in flags.items()}) > 1:
        culprits = " and ".join(key for key in flags if key != "not_refractory")
        raise InputError(f"Brian2 confuses the refractory periods of different neurons here, through {culprits}")


def _guard(variable: Any) -> Any:
    return getattr(variable, "conditional_write", None)


def is_clock(variable: Any) -> bool:
    return isinstance(getattr(variable, "owner", None), b2.Clock)

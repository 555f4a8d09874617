"""Several rules on one projection. They share `w`, and multiply their efficacies."""

import copy
import itertools
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from neurosim.errors import InputError, concerning
from neurosim.language import limits
from neurosim.language.definition import Block, Definition
from neurosim.language.equations import Variable, inlined
from neurosim.language.expression import ONE, ZERO, Expr, apply, fold, name, rebuilt
from neurosim.language.functions import RANDOM
from neurosim.language.integrators import is_noise
from neurosim.language.linear import as_linear
from neurosim.language.models import SynapseModel
from neurosim.language.parser import Statement


def composed(rules: Sequence[SynapseModel]) -> SynapseModel:
    """One model that does what each rule does, in the order given."""
    if not rules:
        raise InputError("the list of rules is empty")
    if len(rules) == 1:
        return rules[0]
    whole = SynapseModel(name=" + ".join(rule.name or "unnamed" for rule in rules))
    whole.equations = "\n".join(rule.equations for rule in rules)
    whole.rules = tuple(rules)
    rules = [_with_own_randomness(rule, place) for place, rule in enumerate(rules)]
    with concerning(whole):
        limits.NAMES.check(len({key for rule in rules for key in rule.variables}))
        limits.TIMED_BLOCKS.check(sum(len(rule.later) + len(rule.periodic) for rule in rules))
        limits.STATEMENTS.check(max(sum(len(rule.on_pre) for rule in rules), sum(len(rule.on_post) for rule in rules)))
        for first, second in itertools.permutations(rules, 2):
            # One rule may sum into the target while another sends spikes to it.
            shared = {"w"} if "target" in second.variables else {"w", "target"}
            for key in sorted((first.variables.keys() - shared) & second.mentioned):
                if key in second.variables:
                    raise InputError(f"{first} and {second} both define {key}; rules share only w")
                raise InputError(f"{second} uses {key}, which is {first}'s; for a neuron's, write {key}_post")
        for rule in rules:
            whole.variables |= rule.variables
            whole.parameters, whole.initial = rule.parameters | whole.parameters, rule.initial | whole.initial
            whole.on_post += rule.on_post
            for key in rule.bounds.keys() & whole.bounds.keys():
                raise InputError(f"two of the rules have bounds for {key}")
            whole.bounds |= rule.bounds
            whole.later += rule.later
            whole.periodic += rule.periodic
        _take_first_weight(whole, rules)
        if weights := [rule.variables["w"] for rule in rules if "w" in rule.variables]:
            whole.variables["w"] = reduce(_one_weight, weights)
        whole.on_pre = _on_pre(rules) if any(rule.on_pre for rule in rules) else ()
        if len(methods := {rule.named_method for rule in rules if rule.named_method}) > 1:
            raise InputError(f"the rules name different methods: {' and '.join(sorted(methods))}")
        whole.named_method = min(methods, default=None)
        whole.max_step = min((rule.max_step for rule in rules if rule.max_step), default=None)
        whole.method = Definition.method_for(whole.variables, whole.named_method, whole.max_step)
    return whole


def _with_own_randomness(rule: SynapseModel, place: int) -> SynapseModel:
    """A random call is known by its place in a text, so those of two rules would give the same numbers."""

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if node.op in RANDOM:
            site = node.value._replace(number=zlib.crc32(f"{place}:{node.value.number}".encode()))
            return Expr(node.op, tuple(args), site)
        return name(f"{node.value}_{place}") if node.op == "name" and is_noise(node.value) else rebuilt(node, args)

    def moved(block: Block) -> Block:
        return tuple(replace(each, operand=fold(each.operand, visit)) for each in block)

    rule = copy.copy(rule)
    rule.variables = {
        key: replace(each, expression=each.expression and fold(each.expression, visit))
        for key, each in rule.variables.items()
    }
    rule.on_pre, rule.on_post = moved(rule.on_pre), moved(rule.on_post)
    rule.later = [each._replace(block=moved(each.block)) for each in rule.later]
    rule.periodic = [each._replace(block=moved(each.block)) for each in rule.periodic]
    return rule


def _take_first_weight(whole: SynapseModel, rules: Sequence[SynapseModel]) -> None:
    """w starts as in the first rule that learns from spikes or rates. Another's value could lie at its bound."""
    for rule in rules:
        weight, written = rule.variables.get("w"), (each.target for event in rule.events for each in event.block)
        if (weight and weight.kind == "differential") or "w" in written:
            for ours, its in ((whole.initial, rule.initial), (whole.parameters, rule.parameters)):
                ours.pop("w", None)
                ours |= {key: its[key] for key in its.keys() & {"w"}}
            return


def _one_weight(first: Variable, second: Variable) -> Variable:
    """The declaration that says more. Two differential equations add up."""
    flags = first.flags | second.flags
    if first.dimension != second.dimension and "target's unit" not in flags:
        raise InputError(f"one rule has w in {first.dimension} and another in {second.dimension}")
    if first.expression is None or second.expression is None:
        return replace(second if first.expression is None else first, flags=flags)
    if "subexpression" in (first.kind, second.kind):
        raise InputError("w is a subexpression in one rule, so no other can give it an equation")
    if not ("event-driven" in first.flags and "event-driven" in second.flags):
        flags -= {"event-driven"}
    return replace(first, expression=first.expression + second.expression, flags=flags)


class _Sender:
    """How one rule's `on_pre` passes a spike on."""

    def __init__(self, rule: SynapseModel) -> None:
        self.rule = rule
        self.efficacies: dict[int, Expr] = {}  # by statement: what it sends to the target, without its factor w
        self.has_own_weight = False  # it sends something that depends on w in another way
        self.bypasses_target = any("summed" in each.flags for each in rule.variables.values())
        self.weighted = False
        formulas: Any = {key: each.expression for key, each in rule.variables.items() if each.kind == "subexpression"}
        from_weight = {key for key, formula in inlined(formulas).items() if "w" in formula.names} - {"w"}
        temporaries = set()
        for place, statement in enumerate(rule.on_pre):
            target, sent = statement.target, statement.operand
            depends = not sent.names.isdisjoint({"w", *from_weight})
            if target == "target":
                if statement.op not in ("add", "subtract"):
                    raise InputError(f"in {statement.quoted}: only += and -= can change the target")
                linear = as_linear(sent, ["w"]) if sent.names.isdisjoint(from_weight) else None
                if depends and linear and linear.offset is ZERO:
                    sent = linear.coefficients.get("w", ZERO)
                else:
                    self.has_own_weight |= depends
                self.weighted |= depends
                self.efficacies[place] = sent
            elif target not in rule.variables:
                if statement.op is None and not target.endswith(("_pre", "_post")):
                    temporaries.add(target)
                if depends and target in temporaries:
                    from_weight.add(target)
                self.bypasses_target |= depends and target not in temporaries

    @property
    def modulates(self) -> bool:
        return any(each is not ONE for each in self.efficacies.values())

    def statements(self, kept: str, with_weight: bool, efficacy: Expr = ONE) -> list[Statement]:
        """`on_pre`, with what it would send to the target going to the temporary `kept`."""
        block = list(self.rule.on_pre_with(efficacy))
        for count, (place, factor) in enumerate(self.efficacies.items()):
            sent = block[place].operand if with_weight or self.rule.takes_efficacy else factor
            block[place] = Statement(kept, "add" if count else None, sent if block[place].op == "add" else -sent)
        return block


def _on_pre(rules: Sequence[SynapseModel]) -> Block:
    """One rule, the carrier, sends with its weight. Each other one gives a factor."""
    senders = [_Sender(rule) for rule in rules]
    sending = [each for each in senders if each.efficacies]
    for rule in rules:
        blocks = [rule.on_post, *(each.block for each in rule.later), *(each.block for each in rule.periodic)]
        if any(each.rule is not rule for each in sending) and any(s.target == "target" for b in blocks for s in b):
            raise InputError(f"{rule} sends to the target outside on_pre, where efficacies cannot be multiplied")
    if len(inhibiting := [each.rule for each in sending if each.rule.on_pre[min(each.efficacies)].op != "add"]) > 1:
        raise InputError(f"{inhibiting[0]} and {inhibiting[1]} both subtract from the target; let one of them add")
    carriers = [each for each in senders if each.has_own_weight or each.bypasses_target or each.rule.takes_efficacy]
    if len(carriers) > 1:
        raise InputError(f"{carriers[0].rule} and {carriers[1].rule} each transmit w in a way of their own")
    carrier = next(iter(carriers or [each for each in senders if each.weighted]), None)
    factors = {each: f"efficacy[{place}]" for place, each in enumerate(senders) if each.efficacies}
    others = [name(kept) for each, kept in factors.items() if each is not carrier]
    efficacy = reduce(lambda a, b: apply("multiply", a, b), others) if others else ONE

    last = carrier if carrier and carrier.rule.takes_efficacy else None
    block: list[Statement] = []
    for each in sorted(senders, key=lambda each: each is last):
        block += each.statements(factors.get(each, ""), each is carrier, efficacy)
    if carrier and carrier.bypasses_target and not last:
        for each in senders:
            if each is not carrier and each.modulates:
                raise InputError(
                    f"{carrier.rule} does not send by 'target +=', so {each.rule} would have no effect. "
                    "Multiply what its on_pre does by `efficacy`"
                )
        block = [each for each in block if name(each.target) not in others]
        efficacy = ONE
    if carrier in factors:
        block.append(Statement("target", "add", name(factors[carrier]) * (ONE if last else efficacy)))
    elif others and carrier is None:
        block.append(Statement("target", "add", efficacy))
    return tuple(block)

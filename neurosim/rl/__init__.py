"""Reinforcement learning: agents, environments and exact solutions."""

from neurosim.rl.arena import Arena
from neurosim.rl.finite import FiniteMDP
from neurosim.rl.tasks import AliasedCorridor, Baird, BaitedChoice, Bandit, CliffWalk, GridWorld

__all__ = [
    "AliasedCorridor",
    "Arena",
    "Baird",
    "BaitedChoice",
    "Bandit",
    "CliffWalk",
    "FiniteMDP",
    "GridWorld",
]

"""Reinforcement learning: agents, environments and exact solutions."""

from neurosim.rl.actor_critic import SpikingActorCritic
from neurosim.rl.agent import SpikingAgent
from neurosim.rl.arena import Arena
from neurosim.rl.codes import PlaceCode, PopulationCode, PopulationDecoder, RateCode, RateDecoder, WinnerDecoder
from neurosim.rl.deep import DeepQ
from neurosim.rl.exact import Solution, optimal_values, policy_values
from neurosim.rl.features import RadialBasis
from neurosim.rl.finite import FiniteMDP
from neurosim.rl.gradient import PolicyGradient
from neurosim.rl.linear import TD, QLearning, Sarsa
from neurosim.rl.loop import History
from neurosim.rl.policies import EpsilonGreedy, Greedy, Optimistic, Softmax
from neurosim.rl.tasks import AliasedCorridor, Baird, BaitedChoice, Bandit, CliffWalk, GridWorld

__all__ = [
    "TD",
    "AliasedCorridor",
    "Arena",
    "Baird",
    "BaitedChoice",
    "Bandit",
    "CliffWalk",
    "DeepQ",
    "EpsilonGreedy",
    "FiniteMDP",
    "Greedy",
    "GridWorld",
    "History",
    "Optimistic",
    "PlaceCode",
    "PolicyGradient",
    "PopulationCode",
    "PopulationDecoder",
    "QLearning",
    "RadialBasis",
    "RateCode",
    "RateDecoder",
    "Sarsa",
    "Softmax",
    "Solution",
    "SpikingActorCritic",
    "SpikingAgent",
    "WinnerDecoder",
    "optimal_values",
    "policy_values",
]

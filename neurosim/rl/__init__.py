"""Reinforcement learning: agents, environments and exact solutions."""

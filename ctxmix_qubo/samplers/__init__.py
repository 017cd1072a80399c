"""Samplers: local ones, the levels annealer, and D-Wave Leap."""

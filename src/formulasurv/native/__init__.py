"""The ground that compiled code stands on: numba's settings, memory, and differentiable maths."""

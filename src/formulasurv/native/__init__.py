"""What all compiled code shares: numba's settings, memory, and differentiable maths."""

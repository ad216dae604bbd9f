"""Penalized likelihood: families, Newton-Raphson, and the criteria that choose λ."""

"""The largest formula that is accepted. docs/formulas.md states these to users."""

MAX_LENGTH = 200_000  # characters: room to name ten thousand columns in one kernel
MAX_NESTING = 40  # keeps every walk over a tree far from Python's recursion limit
MAX_TERMS = 5_000
MAX_ORDER = 6  # an interaction of this many numbers has 64 components, each with its λs
MAX_STEPS = 100_000  # terms and variables formed on the way, repeats included
MAX_VARIABLES = 500_000  # summed over the terms, which may each hold a kernel of many columns

"""The largest formula that is accepted. docs/formulas.md states these to users."""

MAX_LENGTH = 200_000  # characters: room to name ten thousand columns in one kernel
MAX_NESTING = 40  # keeps every walk over a tree far from Python's recursion limit
MAX_TERMS = 5_000
MAX_ORDER = 12  # the highest interaction whose lower terms all fit in MAX_TERMS
MAX_STEPS = 100_000  # terms and variables formed on the way; twice what a 12-way expansion takes
MAX_VARIABLES = 500_000  # summed over the terms, which may each hold a kernel of many columns

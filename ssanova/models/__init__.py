"""The public fitting functions, and the fits that they return."""

"""The outer loop of every model: ranks, selection, widths and folds, and the simplex search."""

"""The simplex search and the folds that tune every model."""

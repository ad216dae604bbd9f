"""The simplex search and the folds that tune every model, and the record of a search."""

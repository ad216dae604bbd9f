"""The downhill simplex search that tunes every model."""

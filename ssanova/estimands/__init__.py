"""What can be estimated for a row, a file each. `inference.estimand` says what one must know."""

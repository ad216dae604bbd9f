"""From a fit's arrays to tidy frames."""

"""Random terms: their effects integrated out, and their variances by the marginal likelihood."""

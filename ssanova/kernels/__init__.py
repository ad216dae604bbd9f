"""Each variable's reproducing kernels, as Mercer expansions centred under the data."""

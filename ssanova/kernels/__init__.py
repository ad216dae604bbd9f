"""The kinds of term, each giving its kernels as Mercer expansions centred under the data."""

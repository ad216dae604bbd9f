"""ssanova beside its peers. `python -m benchmarks [section ...]` rewrites docs/benchmarks.md."""

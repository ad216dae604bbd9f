"""Fits as files, in the schema of docs/file-format.md. Each writer lies beside its reader."""

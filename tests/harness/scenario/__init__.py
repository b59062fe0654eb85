"""Reads and runs scenario files. tests/README.md describes their format."""

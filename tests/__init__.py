"""End-to-end tests. README.md in this folder says how to run and write them."""

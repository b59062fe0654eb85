"""Iceberg tables, their servers, and other people's readers and writers."""

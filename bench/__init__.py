"""Times imports from real Kafka beside DuckDB loading the same rows from local files."""

"""Times imports from real Kafka beside DuckDB loading the same rows from local files."""

# The exit status of a benchmark that ran to its end and missed a target. A failure gives 1, and bad usage 2.
MISSED_TARGET = 3
# For a broker whose data is kept. After a run that was killed, it cannot start again until its last session has ended.
KEPT_BROKER = {"broker.session.timeout.ms": "30000"}

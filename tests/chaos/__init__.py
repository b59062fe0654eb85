"""Imports under injected faults, against three brokers with replication. docs/guarantee.md has the method."""

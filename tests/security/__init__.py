"""Connections, logins, their guards and `kafka-import check`."""

"""The servers, producers and clients that the tests and the benchmark share."""

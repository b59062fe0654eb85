"""A cluster with every kind of login, and the services around it."""

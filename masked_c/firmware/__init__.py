"""The capture firmware: the boards that it runs on, its build, and the host's replay of it."""

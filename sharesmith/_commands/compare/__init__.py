"""`compare`: the costs of several designs."""

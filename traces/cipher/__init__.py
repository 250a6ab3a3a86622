"""Campaigns on a whole cipher: what varies, where the window lies, and the two simulators."""

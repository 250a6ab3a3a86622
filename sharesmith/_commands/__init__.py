"""The public functions, one module each, and whatever joins stages."""

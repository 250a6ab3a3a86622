"""The checks of compiled Cortex-M code."""

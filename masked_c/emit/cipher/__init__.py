"""Whole masked ciphers as C: portable, and pinned for Cortex-M."""

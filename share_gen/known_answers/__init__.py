"""Reads known-answer files: NIST's, the LWC hardware API's and Wycheproof's."""

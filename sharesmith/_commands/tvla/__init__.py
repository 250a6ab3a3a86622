"""`tvla`: leakage tests on stored traces."""

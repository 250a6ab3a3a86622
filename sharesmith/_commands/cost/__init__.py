"""`cost`: what a design takes."""

"""How the compiled code of a design is called, and what it must answer."""

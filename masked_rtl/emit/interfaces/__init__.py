"""The interfaces of a core, one module each: ports, protocol and roles."""

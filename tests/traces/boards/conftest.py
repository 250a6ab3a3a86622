from support.traces.boards import no_waiting, plug_in  # noqa: F401

from types import SimpleNamespace

import ipykernel  # noqa: F401
import IPython

from sharesmith._base.progress import silent
from sharesmith._commands.common.bars import progress_bars


def test_bars_show_in_a_kernel_and_not_where_one_is_only_imported(capsys, monkeypatch):
    with progress_bars() as progress:
        assert progress is silent
    monkeypatch.setattr(IPython, "get_ipython", lambda: SimpleNamespace(kernel=object()))
    with progress_bars() as progress:
        assert progress is not silent

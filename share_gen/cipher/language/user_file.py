"""Finds a cipher: a built-in one, or the one that a user's Python file declares."""

from __future__ import annotations

import sys
import traceback
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sharesmith._base.errors import InputError, SharesmithError, suggestion
from sharesmith._base.files import read_text
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.language.refusal import MeaningError

_MAX_FILE_BYTES = 1 << 20
_MODULE = "sharesmith_description"


def is_description(path: Path) -> bool:
    """Tell a description from a Python file that only holds a table, which is never run."""
    if path.suffix.lower() != ".py" or not path.is_file():
        return False
    lines = (line.split() for line in read_text(path, _MAX_FILE_BYTES).splitlines())
    return any(
        words[0] in ("from", "import") and words[1].startswith("sharesmith")
        for words in lines
        if words[1:]
    )


def load_cipher(path: Path, name: str | None) -> Cipher:
    """Run a file, and return its cipher. If it declares several, `name` chooses."""
    module = types.ModuleType(_MODULE)
    module.__file__ = str(path)
    sys.modules[_MODULE] = module
    with located_errors(path):
        with warnings.catch_warnings():
            # 'n is 0' is false for a round's number, in whichever function it stands.
            warnings.filterwarnings("error", '"is( not)?" with', SyntaxWarning)
            code = compile(read_text(path, _MAX_FILE_BYTES), str(path), "exec")
        exec(code, vars(module))
    values = [
        v for found in vars(module).values() for v in (found if type(found) is list else [found])
    ]
    ciphers = {value.name: value for value in values if isinstance(value, Cipher)}
    if not ciphers:
        raise InputError(
            f"{path} declares no cipher. End it with a line such as "
            "CIPHER = block_cipher('mine', encrypt, key_bytes=16, block_bytes=8)."
        )
    if len(ciphers) > 1 and name not in ciphers:
        raise InputError(
            f"{path} declares {', '.join(ciphers)}. Choose one with --name."
            f"{suggestion(name or '', ciphers)}"
        )
    return ciphers.get(name or "", next(iter(ciphers.values())))


@contextmanager
def located_errors(path: Path | None) -> Iterator[None]:
    """Turn what goes wrong in a user's description into an error with its file and line."""
    try:
        yield
    except MeaningError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if path and frame.filename == str(path)]
        cause = (
            str(error) if isinstance(error, SharesmithError) else f"{type(error).__name__}: {error}"
        )
        if isinstance(error, SyntaxError) and error.filename == str(path):
            lines, cause = [error.lineno], error.msg
        if path is None or not (lines or isinstance(error, SharesmithError | TypeError)):
            raise
        raise InputError(f"{path}{f':{lines[-1]}' if lines else ''}: {cause}") from None

import pytest

from sharesmith._commands.gen.generated import C_FOLDER, RTL_FOLDER, generated_files
from sharesmith._share_gen.sbox import catalogue
from support.sampling import sampled


@pytest.mark.parametrize(
    "name", sampled(catalogue.names(), "gift", "prince_inv", "ascon", "des1", "aes")
)
def test_the_committed_sources_are_the_generators(name):
    drifted = [
        path.name for path, text in generated_files(name).items() if path.read_text() != text
    ]
    assert drifted == [], "run 'make regenerate'"


def test_nothing_else_is_committed_there():
    tops = [f"{name}_ti{shares}" for name in catalogue.names() for shares in (3, 4)]
    assert {path.name for path in RTL_FOLDER.iterdir()} == {f"{top}.v" for top in tops}
    expected = {top + end for top in tops for end in (".h", ".c", "_cortex_m.c")}
    assert {path.name for path in C_FOLDER.iterdir()} == expected

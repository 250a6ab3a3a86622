from pathlib import Path

import sharesmith

DESCRIPTION = Path(__file__).parents[2] / "bench/evidence/midori_64.py"
VECTORS = """
KEY = 00000000000000000000000000000000
PLAINTEXT = 0000000000000000
CIPHERTEXT = 3c9cceda2bbd449a

KEY = 687ded3b3c85b3f35b1009863e2a8cbf
PLAINTEXT = 42c20fd3b586879e
CIPHERTEXT = 66bcdc6270d901cd
"""


def test_the_studys_midori_64_gives_the_designers_vectors(tmp_path):
    (tmp_path / "vectors.txt").write_text(VECTORS)
    design = sharesmith.gen(DESCRIPTION, shares=1, output=tmp_path / "design")
    assert sharesmith.kat(design, tmp_path / "vectors.txt", on="model").exit_code == 0

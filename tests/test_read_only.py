"""The library works where neither its own folder nor the user's home can be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src" / "dataworth"
SCRIPT = """
import pkgutil, dataworth
for module in pkgutil.walk_packages(dataworth.__path__, "dataworth."):
    if module.name.split(".")[1] in ("games", "models", "qii", "shapley", "valuation"):
        __import__(module.name)
rows = [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]], [0, 0, 0, 1, 1, 1]
print(dataworth.__file__, dataworth.value("knn", *rows, *rows, method="knn").score)
"""


def test_kernels_compile_without_a_cache(tmp_path):
    package = tmp_path / "dataworth"
    shutil.copytree(SOURCE, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root.
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    kept = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    environment = kept | {"HOME": str(home), "PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    origin, score = output.split()
    assert origin.startswith(str(package)) and abs(float(score) - 0.6) < 1e-9

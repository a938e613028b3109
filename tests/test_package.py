"""The wheel holds the whole product, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = {"src/dataworth": "dataworth", "flows": "dataworth/flows", "tasks": "dataworth/tasks"}


def test_the_wheel_is_complete(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"{installed}/{path.relative_to(source / folder)}"
        for folder, installed in FOLDERS.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        wheel.extractall(site)
    assert {name for name in names if name.startswith("dataworth/")} == expected
    assert "dataworth/py.typed" in names
    assert any(name.endswith("licenses/LICENSE") for name in names)

    script = "import dataworth.cli.main as cli; print(cli.__file__); cli.main()"
    output = subprocess.check_output(
        [sys.executable, "-c", script, "--help"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        text=True,
    )
    assert output.startswith(str(site))
    assert "verify" in output

import subprocess
import sys
import zipfile

from command import ROOT


def test_the_wheel_has_the_command_the_example_and_the_templates_and_no_stray_module(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name.split("/")[0] for name in names if not name.startswith("attrirank-")} == {"attrirank", "rayjobs"}
    for ending in ("scripts/attrirank", "example/demo.toml", "example/corpus.jsonl", "templates/report.html"):
        assert any(name.endswith(ending) for name in names)

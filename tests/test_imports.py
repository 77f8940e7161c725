"""Every module can be the first that a process imports, so no import cycle depends on the order of imports."""

import subprocess
import sys

SCRIPT = """
import importlib, pkgutil, sys
import attrirank, rayjobs

names = [m.name for root in (attrirank, rayjobs) for m in pkgutil.walk_packages(root.__path__, root.__name__ + ".")]
for name in names:
    package = name.rpartition(".")[0]
    for loaded in [loaded for loaded in sys.modules if loaded == package or loaded.startswith(package + ".")]:
        if loaded.count("."):
            del sys.modules[loaded]
    importlib.import_module(name)
print(len(names))
"""


def test_every_module_imports_before_the_rest_of_its_package():
    assert int(subprocess.check_output([sys.executable, "-c", SCRIPT])) > 200

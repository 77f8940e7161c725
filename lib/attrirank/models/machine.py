"""What this machine computes best with, for a process that may have no other use for torch."""

import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Self

from attrirank.errors import RunError
from attrirank.models import hardware


@dataclass(frozen=True)
class Machine:
    """`device` is cpu or cuda, and `dtype` is the faster number format there."""

    device: str
    dtype: str

    @classmethod
    def here(cls) -> Self:
        """Where there is a GPU, this imports torch, which takes seconds and up to half a gigabyte."""
        return cls(hardware.device(), hardware.resolve_dtype("auto"))

    @classmethod
    def surveyed(cls) -> Self:
        """The same, with any import of torch left to a process of its own."""
        if not hardware.may_have_gpu() or "torch" in sys.modules:
            return cls.here()
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        found = subprocess.run([sys.executable, "-P", "-m", __name__], capture_output=True, text=True, env=environment)
        if found.returncode:
            raise RunError(f"torch could not be loaded:\n{found.stderr.strip()}")
        return cls(*found.stdout.split()[-2:])


if __name__ == "__main__":
    machine = Machine.here()
    print(machine.device, machine.dtype)

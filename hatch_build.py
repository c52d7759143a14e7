"""Compiles the kernels into a wheel, or for an editable install beside their sources.

The compiler is Zig's Clang, which pip fetches, so that installing needs no other tool. The kernels
do not use Python's API, and one wheel serves every Python on its platform.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FLAGS = ("-O2", "-s", "-shared", "-fPIC", "-fno-math-errno", "-fwrapv")
PLATFORM = sysconfig.get_platform()


def compile_kernels(folder: Path) -> list[Path]:
    """Build for any processor of this kind, and on x86 for those with AVX2 as well."""
    processors = {"plain": "baseline"}
    if PLATFORM.endswith(("x86_64", "amd64")):
        processors["avx2"] = "x86_64_v3"
    built = []
    for name, processor in processors.items():
        built.append(folder / f"kernels.{name}.{'dll' if sys.platform == 'win32' else 'so'}")
        compiler = sys.executable, "-m", "ziglang", "cc", f"-mcpu={processor}"
        sources = sorted(folder.glob("*.c"))
        subprocess.run([*compiler, *FLAGS, *sources, "-o", built[-1], "-lm"], check=True)
    return built


class Kernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        root = Path(__file__).resolve().parent
        built = compile_kernels(root / "src" / "pacsquared" / "_kernels")
        build_data["artifacts"] += [path.relative_to(root).as_posix() for path in built]
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + PLATFORM.replace("-", "_").replace(".", "_")

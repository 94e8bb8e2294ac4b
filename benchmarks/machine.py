"""The hardware and the versions that the figures were measured with."""

import platform
from importlib.metadata import version

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from mcflearn._core.linalg.workers import count_threads

PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "liblinear-multicore", "glum", "dask")
HAS_AVX512 = bool(get_host_cpu_features().get("avx512f"))


def main() -> None:
    vectors = "with" if HAS_AVX512 else "without"
    print(
        f"{count_threads(None)} cores ({platform.machine()}, {get_host_cpu_name()}, "
        f"{vectors} AVX-512), {platform.system()}, Python {platform.python_version()};",
        ", ".join(f"{name} {version(name)}" for name in PACKAGES) + ".",
    )

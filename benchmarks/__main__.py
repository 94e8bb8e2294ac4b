"""Reruns the benchmarks, all or those named, and rewrites their figures in docs/.

A page asks for a section's output with the comments ``<!-- benchmark: NAME -->`` and
``<!-- end -->``. Each section runs in a process of its own, one at a time.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

DOCS = Path(__file__).parents[1] / "docs"
SECTION = re.compile(r"(<!-- benchmark: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}
GAPS = ("pixels", "tables", "zeros", "counts")
DECISIONS = ("rare_class", "promises", "out_of_scope", "wrong_labels")
# Sections that are not just a module's ``main()``.
VARIANTS = {
    "text_pruning": ("text_speed", "pruning()", {}),
    "headline-avx2": ("headline", "without_avx512()", WITHOUT_AVX512),
    **{f"gaps-{name}": (f"gaps.{name}", "main()", {"OMP_NUM_THREADS": "1"}) for name in GAPS},
    "noises": ("fits", "losses_and_noises()", {}),
    **{f"decisions-{name}": ("decisions", f"{name}()", {}) for name in DECISIONS},
    "shapes": ("fits", "shapes()", {}),
}


def run(name: str) -> str:
    module, call, environment = VARIANTS.get(name, (name, "main()", {}))
    print(f"Running {name}", file=sys.stderr)
    command = [sys.executable, "-c", f"import benchmarks.{module} as section; section.{call}"]
    lines = []
    with subprocess.Popen(command, env=os.environ | environment, stdout=PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode:
        raise SystemExit(f"{name} failed.")
    return "".join(lines)


def main(names: list[str]) -> None:
    for page in sorted(DOCS.glob("*.md")):
        for _, name, _ in SECTION.findall(page.read_text()):
            if name in names or not names:
                fill(page, name, run(name).strip())


def fill(page: Path, name: str, output: str) -> None:
    def replace(match: re.Match[str]) -> str:
        return f"{match[1]}\n{output}\n\n{match[3]}" if match[2] == name else match[0]

    page.write_text(SECTION.sub(replace, page.read_text()))


if __name__ == "__main__":
    main(sys.argv[1:])

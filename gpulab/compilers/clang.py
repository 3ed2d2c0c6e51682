"""Clang, from the `ziglang` wheel, for machines that NVRTC has no wheel for.

It comes with none of CUDA's headers, so `include/clang/` declares what kernels use.
"""

import importlib.metadata
import importlib.util
import os
import re
import subprocess
import tempfile
from pathlib import Path

from gpulab.compilers.source import ARCHITECTURE, INCLUDE, CudaSource, Output, debug_sections

_OPTIONS = (
    *("-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "-nostdinc", "-S"),
    # A toolkit on this machine would otherwise choose the version of PTX.
    *(f"--cuda-path={INCLUDE}", "--cuda-feature=+ptx80", f"--cuda-gpu-arch=sm_{ARCHITECTURE}"),
    *("-std=c++17", "-fgpu-flush-denormals-to-zero", "-ffp-contract=fast", "-fno-strict-aliasing"),
    *("-Wno-unknown-cuda-version", "-Wno-c++11-narrowing", "-Wno-pass-failed", "-Wno-register"),
    *(
        "-Werror=vla-extension",
        "-Wunused-variable",
        "-Wuninitialized",
        "-fno-color-diagnostics",
        "-fno-caret-diagnostics",
    ),
    "-fmacro-backtrace-limit=1",
    *("-isystem", str(INCLUDE / "clang"), "-isystem", str(INCLUDE), "-include", "builtins.cuh"),
)
_OPTIMISED = (
    *("-O3", "-gline-directives-only"),
    # NVRTC unrolls larger loops than Clang would, and the predicted time depends on that.
    *("-mllvm", "-unroll-threshold=600", "-mllvm", "-unroll-partial-threshold=250"),
)
_TRANSLATIONS = {
    r"(?:-D|--define-macro)[= ]?\s*(.+)": r"-D\1",
    r"(?:-U|--undefine-macro)[= ]?\s*(.+)": r"-U\1",
    r"--?std[= ](.+)": r"-std=\1",
    r"--?fmad=false": "-ffp-contract=off",
    r"--?ftz=false": "-fno-gpu-flush-denormals-to-zero",
    r"--?use_fast_math": "-D__USE_FAST_MATH__",
    r"-w|--disable-warnings": "-w",
    # These tune NVIDIA's own passes, and change no result beyond rounding.
    r"--?(arch|gpu-architecture|maxrregcount|fmad|ftz|prec-div|prec-sqrt|dopt|rdc|Xptxas"
    r"|ptxas-options|relocatable-device-code|diag-suppress)\b.*|-G|--device-debug|-lineinfo|-dc"
    r"|--device-c|--generate-line-info|--?restrict|--?extra-device-vectorization"
    r"|--?device-int128": "",
}
_INCLUDE_PATH = re.compile(r"(?:-I|--include-path)[= ]?\s*(.+)")
_NAME_HOLDER = re.compile(r"^.*\b__gpulab_name_(\d+) = (\w+);\n", re.MULTILINE)


class Clang:
    """The compiler inside Zig. Raises ImportError if its wheel is not installed."""

    def __init__(self) -> None:
        spec = importlib.util.find_spec("ziglang")
        if spec is None or spec.origin is None:
            raise ImportError("ziglang is not installed")
        self._zig = str(Path(spec.origin).with_name("zig"))
        self.version = f"Clang of Zig {importlib.metadata.version('ziglang')}"

    def compile(self, source: CudaSource) -> Output:
        options = [_translated(option) for option in _joined(source.options)]
        with tempfile.TemporaryDirectory() as folder:
            for name, text in (source.files | {source.name: _with_names(source)}).items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_text(text, encoding="utf-8")
            ptx, log = self._run(folder, source, [*options, *_OPTIMISED])
            if "'global' attributes are not compatible" in log:
                # Where any function may be a device function, Clang lets no kernel be redeclared.
                options.append("-D__KERNEL_PROTOTYPES")
                ptx, log = self._run(folder, source, [*options, *_OPTIMISED])
            debug = self._run(folder, source, [*options, "-O0", "-g"])[0] if ptx else ""
        found = sorted((int(number), name) for number, name in _NAME_HOLDER.findall(ptx))
        names = {source.name_expressions[number]: name for number, name in found}
        ptx = _NAME_HOLDER.sub("", ptx)
        return Output(self.version, ptx, log, names, debug_sections(debug))

    def _run(self, folder: str, source: CudaSource, options: list[str]) -> tuple[str, str]:
        """The PTX, empty on failure, and the log."""
        ours = "-I.", f"-I{os.getcwd()}", "-fdebug-compilation-dir=.", f"./{source.name}", "-o", "-"
        done = subprocess.run(
            [self._zig, "clang", *_OPTIONS, *filter(None, options), *ours],
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        ptx = re.sub(r'(\.file\s+\d+\s+")(\.[\\/]+)+', r"\1", done.stdout)
        log = re.sub(r"^\.[\\/]", "", done.stderr, flags=re.MULTILINE)
        return "" if done.returncode else ptx, log


def _joined(options: tuple[str, ...]) -> list[str]:
    """NVRTC also takes an option's value as the next word."""
    joined: list[str] = []
    for option in options:
        joined.append(
            option if option.startswith("-") or not joined else f"{joined.pop()}={option}"
        )
    return joined


def _translated(option: str) -> str:
    """Clang's spelling of an option of NVRTC's, or else one that it will refuse by name."""
    if match := _INCLUDE_PATH.fullmatch(option):
        return f"-I{os.path.abspath(match[1])}"
    for pattern, replacement in _TRANSLATIONS.items():
        if match := re.fullmatch(pattern, option):
            return match.expand(replacement)
    return f"--not-an-option-of-nvrtc:{option}"


def _with_names(source: CudaSource) -> str:
    """Taking a kernel's address instantiates it, and leaves its PTX name in an initialiser."""
    holders = (
        f"__device__ auto __gpulab_name_{number} = &{expression.lstrip('&')};"
        for number, expression in enumerate(source.name_expressions)
    )
    return "\n".join([source.code, '#line 1 "name_expressions"', *holders, ""])

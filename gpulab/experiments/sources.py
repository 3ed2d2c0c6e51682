"""The text of the kernels behind the experiments, for reading beside their results."""

import ast
import re
from pathlib import Path

import gpulab.kernels
from gpulab.errors import GpuLabError

_FOLDER = Path(gpulab.kernels.__file__).parent

# A function or struct at the left margin, with the comment and the template line above it.
_C_DEFINITION = re.compile(
    r"^(?://.*\n|template .*\n)*"
    r"(?:struct (?:alignas\(.*\) )?|(?:extern \"C\" )?__(?:global|device)__ [\w ]+? )"
    r"(\w+)(?:\(| \{)(?:.*\n)+?\};?$",
    re.MULTILINE,
)


def kernel_source(file: str, name: str | None = None) -> str:
    """The function `name` in a kernel file such as "saxpy.py" or "saxpy.cu", or the whole file."""
    files = {
        path.relative_to(_FOLDER).as_posix(): path
        for path in sorted(_FOLDER.rglob("[!_]*"))
        if path.suffix in (".py", ".cu", ".cuh")
    }
    if not isinstance(file, str) or file not in files:
        raise GpuLabError(f"There is no kernel file {file!r}. Use one of {', '.join(files)}.")
    text = files[file].read_text(encoding="utf-8")
    if name is None:
        return text
    found = _python_functions(text) if file.endswith(".py") else _c_definitions(text)
    if not isinstance(name, str) or name not in found:
        raise GpuLabError(f"{file} has no {name!r}. Use one of {', '.join(found)}.")
    return found[name] + "\n"


def _python_functions(text: str) -> dict[str, str]:
    lines = text.splitlines()
    found = {}
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            found[node.name] = "\n".join(lines[first - 1 : node.end_lineno])
    return found


def _c_definitions(text: str) -> dict[str, str]:
    return {match[1]: match[0] for match in _C_DEFINITION.finditer(text)}

"""A reader who has learnt what a class is must not meet its name on another."""

import ast
from collections import defaultdict
from pathlib import Path

import gpulab


def namesakes(package):
    files = defaultdict(list)
    for path in sorted(package.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                files[node.name.lstrip("_")].append(path.relative_to(package).as_posix())
    return {name: paths for name, paths in files.items() if len(paths) > 1}


def test_no_class_name_means_two_things():
    assert namesakes(Path(gpulab.__file__).parent) == {}


def test_a_namesake_is_noticed(tmp_path):
    (tmp_path / "a.py").write_text("class Job: ...\nclass Task: ...")
    (tmp_path / "b.py").write_text("class _Job: ...")
    assert namesakes(tmp_path) == {"Job": ["a.py", "b.py"]}

"""The largest difference between what each explorer shows and what its own code gives.

python -m benchmarks.agreement
"""

import tempfile
from pathlib import Path

import gpulab
from tests.widgets.agreement import EXPLORERS, disagreements

SETTINGS = 200


def main() -> None:
    with gpulab.use("virtual"), tempfile.TemporaryDirectory() as folder:
        for name in EXPLORERS:
            found = disagreements(name, SETTINGS, Path(folder))
            worst, values = max(found, key=lambda pair: pair[0])
            print(f"{name:20}{worst:7.2%}  {values if worst else ''}")


if __name__ == "__main__":
    main()

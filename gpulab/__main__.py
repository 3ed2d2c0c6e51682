"""`python -m gpulab` is the `gpulab` command."""

from gpulab.cli import main

if __name__ == "__main__":
    main()

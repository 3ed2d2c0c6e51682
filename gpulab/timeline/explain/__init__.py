"""A timeline in words: what limits the run, how far it is from the best, and what to change.

`survey` reads the spans and boils them down to a `sketch`. Each rule (`host`, `streams`, `chunks`,
`kernels`, `kernel_source`, `library`) mends one fault in that sketch, and `diagnosis` picks the one
that saves the most.
"""

from gpulab.timeline.explain.controls import Controls
from gpulab.timeline.explain.diagnosis import diagnose
from gpulab.timeline.explain.sentences import explain, is_guessed

__all__ = ["Controls", "diagnose", "explain", "is_guessed"]

"""Which spans belong to one chunk, where the code that ran did not say."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpulab.timeline.spans import Span

_STAGES = {"read": 0, "h2d": 1, "d2h": 3, "write": 4}
_ON_DEVICE = 2


def chunk_numbers(spans: Sequence[Span]) -> list[int]:
    """The chunk of each span: its own, or a guess from the order of issue.

    A chunk goes up, is worked on and comes down, so a step back starts the next one.
    """
    stages = [_STAGES.get(span.kind, _ON_DEVICE) for span in spans]
    streams: dict[int, list[int]] = defaultdict(list)
    for index, stream in enumerate(_meant_streams(spans, stages)):
        # The host's access in a race is no step of a chunk, and would upset the guess.
        if spans[index].chunk is None and spans[index].kind != "host":
            streams[stream].append(index)
    if all(len({stages[index] for index in stream}) == 1 for stream in streams.values()):
        # A stream for each stage, not for each chunk: chunks cross from one to the next.
        passes = [sorted(index for stream in streams.values() for index in stream)]
    else:
        passes = [found for stream in streams.values() for found in _passes(stream, stages)]
    chunks = sorted(chunk for found in passes for chunk in _share_out(found, stages))
    guessed = {index: number for number, chunk in enumerate(chunks) for index in chunk}
    return [guessed.get(i, span.chunk or 0) for i, span in enumerate(spans)]


def _meant_streams(spans: Sequence[Span], stages: list[int]) -> list[int]:
    """One step that strayed into the default stream belongs with the steps beside it."""
    streams = [span.stream for span in spans]
    strays = [index for index, stream in enumerate(streams) if stream == 0]
    if len({stages[index] for index in strays}) == 1:
        beside = 1 if stages[strays[0]] < _ON_DEVICE else -1
        for index in strays[::-beside]:
            if 0 <= index + beside < len(streams):
                streams[index] = streams[index + beside]
    return streams


def _passes(stream: list[int], stages: list[int]) -> Iterator[list[int]]:
    start = 0
    for at in range(1, len(stream)):
        if stages[stream[at]] < stages[stream[at - 1]]:
            yield stream[start:at]
            start = at
    yield stream[start:]


def _share_out(indices: list[int], stages: list[int]) -> list[list[int]]:
    """Eight uploads and four kernels are four chunks, each with two uploads and one kernel."""
    by_stage: dict[int, list[int]] = defaultdict(list)
    for index in indices:
        by_stage[stages[index]].append(index)
    count = math.gcd(*map(len, by_stage.values()))
    chunks: list[list[int]] = [[] for _ in range(count)]
    for stage in by_stage.values():
        for place, index in enumerate(stage):
            chunks[place * count // len(stage)].append(index)
    return [sorted(chunk) for chunk in chunks]

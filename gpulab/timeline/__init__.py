"""Spans, their explanation and their figure."""

from gpulab.timeline.spans import Basis, Span, Wait, provenance
from gpulab.timeline.timeline import MAX_SPANS, Timeline

__all__ = ["MAX_SPANS", "Basis", "Span", "Timeline", "Wait", "provenance"]

"""Spans, their explanation and their figure."""

from gpulab.timeline.spans import MAX_SPANS, Basis, Span, Wait, provenance
from gpulab.timeline.timeline import Timeline

__all__ = ["MAX_SPANS", "Basis", "Span", "Timeline", "Wait", "provenance"]

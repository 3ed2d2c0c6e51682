"""Controls and charts for notebooks. Each widget draws itself, live or as a still picture."""

from gpulab.widgets.comparison import Comparison
from gpulab.widgets.pipeline_explorer import PipelineExplorer
from gpulab.widgets.predict_first import PredictFirst
from gpulab.widgets.race_view import RaceView
from gpulab.widgets.warp_view import WarpView

__all__ = ["Comparison", "PipelineExplorer", "PredictFirst", "RaceView", "WarpView"]

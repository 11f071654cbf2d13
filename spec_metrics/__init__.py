"""How good a judge is, and how many failures there really are. Importing it imports no Spark."""

from spec_metrics.errors import (
    EngineError,
    InputError,
    OutputError,
    SettingsError,
    SetupError,
    SpecMetricsError,
    SpecMetricsWarning,
)
from spec_metrics.settings.job import Settings
from spec_metrics.version import __version__
from spec_metrics.workflows.api import check, compare, evaluate, init, load, misjudged, run, sample
from spec_metrics.workflows.from_counts import Estimate, Rates, from_counts, precision_at
from spec_metrics.workflows.gate import GateFailed, GateResult, gate
from spec_metrics.workflows.plan import plan
from spec_metrics.workflows.results.comparison import Comparison
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.results.sample import Sample
from spec_metrics.workflows.scores import sensitivity_score, specificity_score

__all__ = [
    "Comparison",
    "EngineError",
    "Estimate",
    "Evaluation",
    "GateFailed",
    "GateResult",
    "InputError",
    "OutputError",
    "Rates",
    "Sample",
    "Settings",
    "SettingsError",
    "SetupError",
    "SpecMetricsError",
    "SpecMetricsWarning",
    "__version__",
    "check",
    "compare",
    "evaluate",
    "from_counts",
    "gate",
    "init",
    "load",
    "misjudged",
    "plan",
    "precision_at",
    "run",
    "sample",
    "sensitivity_score",
    "specificity_score",
]

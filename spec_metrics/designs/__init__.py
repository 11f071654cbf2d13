"""The ways in which rows come to be labelled. Other code asks a design, and never for its name."""

from spec_metrics.designs.by_class import ByClass
from spec_metrics.designs.by_flag import ByFlag
from spec_metrics.designs.design import Design
from spec_metrics.designs.random import Random
from spec_metrics.designs.weighted import Weighted

DESIGNS: dict[str, Design] = {d.name: d for d in (Random(), ByFlag(), ByClass(), Weighted())}

"""The methods that SLIM and CoDiSP are compared with. Each tunes itself on its training rows."""

from mmbook.experiments.baselines.camel import CAMEL
from mmbook.experiments.baselines.everyday import (
    FilledLabelSpreading,
    FilledLogistic,
    FilledSelfTraining,
    LabelledOnly,
    ModalityRidge,
)
from mmbook.experiments.baselines.factorisation import MIC, PVC
from mmbook.experiments.baselines.multi_label import multi_label_baselines
from mmbook.experiments.baselines.tuned import TunedBaseline

__all__ = [
    "CAMEL",
    "MIC",
    "PVC",
    "FilledLabelSpreading",
    "FilledLogistic",
    "FilledSelfTraining",
    "LabelledOnly",
    "ModalityRidge",
    "TunedBaseline",
    "multi_label_baselines",
]

"""CoDiSP: many labels from several modalities (Zhang et al., 2020). Chapters 9 to 13 explain it."""

from mmbook.codisp.chain import LabelChain, ModalLSTM
from mmbook.codisp.estimators import CoDiSP
from mmbook.codisp.layers import CommonHead, FeatureMapping, label_loss, orthogonal_loss
from mmbook.codisp.network import CoDiSPNetwork, Losses, Outputs, codisp_loss

__all__ = [
    "CoDiSP",
    "CoDiSPNetwork",
    "CommonHead",
    "FeatureMapping",
    "LabelChain",
    "Losses",
    "ModalLSTM",
    "Outputs",
    "codisp_loss",
    "label_loss",
    "orthogonal_loss",
]

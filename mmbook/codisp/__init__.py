"""CoDiSP: many labels from several modalities (Zhang et al., 2020). Chapters 9 to 13 explain it."""

from mmbook.codisp.chain import LabelChain, ModalLSTM
from mmbook.codisp.decisions import DecisionRule, choose_rule
from mmbook.codisp.estimators import CoDiSP
from mmbook.codisp.layers import CommonHead, FeatureMapping, label_loss, orthogonal_loss
from mmbook.codisp.network import CoDiSPNetwork, Losses, Outputs, codisp_loss
from mmbook.codisp.search import CoDiSPCV

__all__ = [
    "CoDiSP",
    "CoDiSPCV",
    "CoDiSPNetwork",
    "CommonHead",
    "DecisionRule",
    "FeatureMapping",
    "LabelChain",
    "Losses",
    "ModalLSTM",
    "Outputs",
    "choose_rule",
    "codisp_loss",
    "label_loss",
    "orthogonal_loss",
]

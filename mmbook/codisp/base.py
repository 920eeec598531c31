"""What `CoDiSP` and `CoDiSPCV` share: reading the labels, and predicting (chapter 11)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mmbook.base import ViewsEstimator, warn_of_empty_rows
from mmbook.codisp.decisions import DecisionRule, signed_score
from mmbook.codisp.trained import TrainedNetwork, choose_device
from mmbook.labels import accuracy_on_labelled, aligned, read_classes, read_label_matrix
from mmbook.views import Views


def make_rng(random_state: Any) -> np.random.Generator:
    """Start a private generator from None, a seed, a ``RandomState`` or a ``Generator``."""
    if hasattr(random_state, "bytes"):
        random_state = int.from_bytes(random_state.bytes(8))
    return np.random.default_rng(random_state)


def positive_rate(Y: np.ndarray) -> np.ndarray:
    """Each label's share of positives among its known entries, smoothed by one average row."""
    overall = (np.nansum(Y) + 0.5) / (np.isfinite(Y).sum() + 1)
    return (np.nansum(Y, axis=0) + overall) / (np.isfinite(Y).sum(axis=0) + 1)


class BaseCoDiSP(ClassifierMixin, ViewsEstimator):
    """Predicts with the mean of every member of ``networks_`` (chapter 11)."""

    device: Any
    unlabelled: Any
    networks_: list[TrainedNetwork]
    rule_: DecisionRule

    def _read_training_data(self, X: Any, y: Any) -> tuple[Views, np.ndarray, np.ndarray]:
        """Return X, Y as (N, L) of 1, 0 and NaN, and the rows with a label and a modality."""
        self._validate_params()
        self.__dict__.pop("networks_", None)  # a fit that fails must not leave a half-new model
        X = self._training_views(X)
        y = aligned(y, X)
        self.multilabel_ = sparse.issparse(y) or (y.ndim == 2 and y.shape[1] > 1)
        self.label_names_ = y.columns if self.multilabel_ and isinstance(y, pd.DataFrame) else None
        if self.multilabel_:
            Y, self.negative_ = read_label_matrix(y, X)
            self.classes_ = np.arange(Y.shape[1])
        else:
            self.classes_, codes, self.unlabelled_ = read_classes(y, X, self.unlabelled)
            Y = np.where(codes[:, None] < 0, np.nan, codes[:, None] == range(len(self.classes_)))
        rows = np.flatnonzero(np.isfinite(Y).any(axis=1) & X.present.any(axis=1))
        if not len(rows):
            raise ValueError("No row has both a label and a modality: there is nothing to learn.")
        self.prior_ = positive_rate(Y)
        self.modality_seen_ = X.present[rows].any(axis=0)
        return X, Y.astype(np.float32), rows

    def _usable_views(self, X: Any) -> Views:
        """Read new rows, and ignore the modalities that no training row had."""
        check_is_fitted(self, "networks_")
        X = self._new_views(X)
        return X if self.modality_seen_.all() else X.with_present(X.present & self.modality_seen_)

    def _step_proba(self, X: Any, steps: slice) -> np.ndarray:
        """The mean probabilities of some steps of the chain, (steps, n, L)."""
        X, device = self._usable_views(X), choose_device(self.device)
        n_steps = len(range(self.networks_[0].module(device).n_steps)[steps])
        proba = np.zeros((n_steps, len(X), len(self.prior_)), dtype=np.float32)
        for network in self.networks_:
            for rows, outputs in network.outputs(X, device):
                proba[:, rows] += outputs.step_logits[:, steps].sigmoid().mean(dim=0).cpu().numpy()
        proba /= len(self.networks_)
        warn_of_empty_rows(X.present)
        proba[:, ~X.present.any(axis=1)] = self.prior_
        if not self.multilabel_:
            proba += np.finfo(np.float32).tiny
            proba /= proba.sum(axis=2, keepdims=True)
        return proba

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the last step's probabilities, (n, L). After a 1-D ``y`` each row sums to 1."""
        return self._step_proba(X, slice(-1, None))[0]

    def staged_predict_proba(self, X: Any) -> list[np.ndarray]:
        """Return one (n, L) array for each step of the chain: F^0, ..., F^K of Eq. 6."""
        return list(self._step_proba(X, slice(None)))

    def predict(self, X: Any) -> np.ndarray:
        """Return an (n, L) matrix coded as ``Y`` was, or after a 1-D ``y`` the likeliest class."""
        proba = self.predict_proba(X)
        if self.multilabel_:
            return np.where(self.rule_.apply(proba), 1, self.negative_)
        return self.classes_[proba.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the known labels: accuracy for a 1-D ``y``, and micro-F1 for a label matrix.

        `CoDiSPCV` uses its ``scoring`` in place of micro-F1, negated if it is a loss.
        """
        views = self._usable_views(X)
        if not self.multilabel_:
            return accuracy_on_labelled(y, views, self.predict(X), self.unlabelled_, sample_weight)
        if sample_weight is not None:
            raise ValueError("sample_weight is not supported for a label matrix.")
        if isinstance(y, pd.DataFrame) and self.label_names_ is not None:
            if set(y.columns) != set(self.label_names_):
                raise ValueError(f"y does not have the columns seen in fit: {self.label_names_}.")
            y = y if y.columns.equals(self.label_names_) else y[self.label_names_]
        Y, _ = read_label_matrix(y, views)
        return signed_score(
            getattr(self, "scoring", "micro_f1"), Y, self.predict_proba(X), self.rule_
        )

    @property
    def label_correlation_(self) -> np.ndarray:
        """R, (L, L), averaged over members. ``R[k, j]`` is the effect of label k on label j."""
        check_is_fitted(self, "networks_")
        return np.mean([part.weights["chain.correlation"] for part in self.networks_], axis=(0, 1))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "networks_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

"""What `SLIM` and `SLIMCV` share: reading labels, and going from scores to predictions."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mmbook.base import ViewsEstimator, warn_of_empty_rows
from mmbook.labels import accuracy_on_labelled, read_classes
from mmbook.matrices import row_chunks
from mmbook.slim.calibration import probabilities
from mmbook.views import Views


class SLIMClassifier(ClassifierMixin, ViewsEstimator):
    """A classifier that adds up one score for each modality that a row has."""

    unlabelled: Any
    modality_weights_: np.ndarray
    temperature_: np.ndarray

    def decision_function(self, X: Any) -> np.ndarray:
        """The fused scores, (n, C). With two classes, the second's lead over the first, (n,)."""
        scores, _ = self._scores(self._new_views(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, from whichever modalities it has."""
        scores, _ = self._scores(self._new_views(X))
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, (n, C), calibrated on held-out labelled rows. See chapter 13."""
        scores, usable = self._scores(self._new_views(X))
        total = (usable @ self.modality_weights_).astype(scores.dtype)
        means = scores / np.where(total > 0, total, 1)[:, None]
        proba = probabilities(means, usable, self.temperature_)
        proba[total == 0] = self.class_prior_
        return proba

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled rows of ``y``; unlabelled rows are skipped."""
        X = self._new_views(X)
        return accuracy_on_labelled(y, X, self.predict(X), self.unlabelled_, sample_weight)

    def _read_training_data(self, X: Any, y: Any, warn: bool = True) -> tuple[Views, np.ndarray]:
        self._validate_params()
        X = self._training_views(X)
        self.classes_, codes, self.unlabelled_ = read_classes(y, X, self.unlabelled)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {self.classes_[0]}; SLIM needs two or more.")
        if not X.present[codes >= 0].any():
            raise ValueError("No labelled row has any modality: there are no labels to learn from.")
        if warn:
            warn_of_empty_rows(X.present | (codes >= 0)[:, None])
        counts = np.bincount(codes[codes >= 0])
        self.class_prior_ = counts / counts.sum()
        return X, codes

    def _scores(self, X: Views) -> tuple[np.ndarray, np.ndarray]:
        """The scores (n, C), and the (n, K) mask of the modalities that went into them."""
        check_is_fitted(self, "temperature_")
        usable = X.present & (self.modality_weights_ > 0)
        warn_of_empty_rows(usable)
        chunks = list(row_chunks(max(len(X), 1), min(X.shape[1], 1000) / 4))
        scores = np.vstack([self._fuse(X[chunk] if len(chunks) > 1 else X) for chunk in chunks])
        scores[~usable.any(axis=1)] = self.class_prior_
        return scores, usable

    def _fuse(self, X: Views) -> np.ndarray:
        raise NotImplementedError

"""`SLIMClustering`: Eq. 5 with no label at all (chapter 13)."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from mmbook.base import ViewsEstimator, warn_of_empty_rows
from mmbook.scaling import METHODS
from mmbook.slim.estimators import AUTO_LAMBDA2
from mmbook.slim.objective import solve
from mmbook.slim.training import TrainingSet, fuse, new_parts


class SLIMClustering(ClusterMixin, ViewsEstimator):
    """Clustering when rows lack modalities: SLIM with every row of F free. See chapter 13."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "scale": [StrOptions(set(METHODS)), None],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "modalities": [dict, "array-like", None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        scale: str | None = "tfidf",
        tol: float = 1e-2,
        max_iter: int = 1000,
        modalities: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.scale = scale
        self.tol = tol
        self.max_iter = max_iter
        self.modalities = modalities
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows X. ``y`` is ignored."""
        self._validate_params()
        X = self._training_views(X)
        has_data, C = X.present.any(axis=1), self.n_clusters
        if has_data.sum() < C:
            raise ValueError(f"n_clusters={C} needs as many rows; n_samples={has_data.sum()}.")
        warn_of_empty_rows(X.present)
        rng = np.random.default_rng(self.random_state)
        data = TrainingSet(X, self.scale)
        basis = rng.standard_normal((len(X), C + 10))
        for _ in range(8):
            image = np.zeros_like(basis)
            for part, rows in data.parts:
                image[rows] += part @ (part.T @ basis[rows])
            basis = np.linalg.qr(image)[0]
        start = KMeans(C, n_init=3, random_state=int(rng.integers(2**31))).fit(basis[:, :C])
        F0 = np.eye(C, dtype=data.dtype)[start.labels_]
        settings = (data.auto_lambda1, AUTO_LAMBDA2, False, self.tol, self.max_iter)
        solution = solve(data.modalities.values(), F0, has_data, *settings)
        if not solution.converged:
            warnings.warn("Raise max_iter, or tol.", ConvergenceWarning, stacklevel=2)
        self.label_matrix_, self.n_iter_ = solution.F, len(solution.objective)
        self.scalings_, self.kernels_ = data.scalings, data.kernels
        self.predictors_ = data.regress(solution.F, data.auto_lambda1, self.tol)
        self.labels_ = fuse(iter(data.parts), self.predictors_, len(X)).argmax(axis=1)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster, from whichever modalities it has."""
        check_is_fitted(self, "labels_")
        X = self._new_views(X)
        warn_of_empty_rows(X.present)
        parts = new_parts(X, self.scalings_, self.kernels_)
        return fuse(parts, self.predictors_, len(X)).argmax(axis=1)

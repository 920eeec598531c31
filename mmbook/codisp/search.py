"""`CoDiSPCV`: an ensemble over inner folds that tunes itself (chapter 13)."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils._param_validation import StrOptions

from mmbook.codisp.base import BaseCoDiSP, make_rng
from mmbook.codisp.decisions import ALIASES, DecisionRule, choose_rule, signed_score
from mmbook.codisp.estimators import CoDiSP, warn_of_no_convergence
from mmbook.codisp.stopping import Split, brier_score
from mmbook.codisp.trained import TrainedNetwork, choose_device
from mmbook.metrics import MULTILABEL_METRICS
from mmbook.model_selection import LabelledKFold
from mmbook.views import Views

#: How every candidate's training differs from `CoDiSP`'s, unless the grid says otherwise.
TRAINING = {"alpha": 0.01, "weight_decay": 0.1, "learning_rate": 0.01}
#: The default candidates: none, one and both kinds of corruption.
DEFAULT_GRID = [
    {"input_noise": [0.0], "scale": ["standard"]},
    {"input_noise": [0.7], "scale": ["standard"]},
    {"input_noise": [0.3], "input_swap": [0.25], "scale": ["rank"]},
]
SHARED = ("embedding_dim", "hidden_dim", "batch_size", "max_epochs", "device", "verbose")
NOT_TUNABLE = {
    *("use_common", "n_members", "validation_fraction"),
    *("modalities", "unlabelled", "random_state"),
}


class CoDiSPCV(BaseCoDiSP):
    """CoDiSP that chooses its regularisation and its decision rule on inner folds.

    For each candidate setting, one network for each fold is trained in a single pass, so every
    row gets a prediction from a network that never trained on it. The Brier score of those
    predictions picks the epoch and the candidates to average, and ``scoring`` then picks the
    decision rule. Nothing is refitted: the folds' networks are the model. Chapter 13 explains it.

    Parameters
    ----------
    scoring : str or callable, default="micro_f1"
        What ``predict`` should be good at: ``"micro_f1"``, ``"macro_f1"``, ``"example_f1"``,
        ``"subset_accuracy"``, ``"hamming_loss"``, ``"ranking_loss"``, or a function
        ``(Y, predicted)`` to maximise. After a 1-D ``y``, ``predict`` gives the likeliest class.
    cv : int, splitter or list of (train, test) rows, default=5
        A number of shuffled folds is lowered if there are fewer labelled rows.
    param_grid : dict or list of dicts, optional
        The candidates, as for ``GridSearchCV``, over the parameters of `CoDiSP`.
    embedding_dim, hidden_dim, batch_size, max_epochs : int
    modalities, unlabelled, device, random_state, verbose
        As in `CoDiSP`.

    Attributes
    ----------
    best_params_ : dict
        The candidate with the lowest Brier score.
    cv_results_ : dict, one entry a candidate
        ``"params"``, ``"brier"``, ``"best_epoch"``, and ``"kept"``: whether it is in the ensemble.
    oof_proba_ : array of shape (N, L)
        The ensemble's out-of-fold probabilities; NaN for a row that no fold held out.
    rule_ : DecisionRule
    best_score_ : float
        ``scoring`` out of fold, negated if it is a loss. The choices above were made on the same
        rows, so it is a little optimistic.
    networks_ : list of TrainedNetwork
        One for each kept candidate, best first.
    history_, best_epoch_, n_iter_
        Those of the best candidate. The other attributes are as in `CoDiSP`.

    Examples
    --------
    >>> a, b = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> Y = np.column_stack([a[:, 0] > 0, b[:, 0] > 0])
    >>> model = CoDiSPCV("subset_accuracy", cv=2, random_state=0).fit([a, b], Y)
    >>> model.best_score_ > 0.8
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "scoring": [StrOptions({*MULTILABEL_METRICS, *ALIASES}), callable],
        "cv": ["cv_object"],
        "param_grid": [dict, list, None],
        **{
            name: CoDiSP._parameter_constraints[name]
            for name in (*SHARED, "modalities", "random_state")
        },
    }

    def __init__(
        self,
        scoring: Any = "micro_f1",
        *,
        cv: Any = 5,
        param_grid: Any = None,
        embedding_dim: int = 64,
        hidden_dim: int = 32,
        batch_size: int = 128,
        max_epochs: int = 1000,
        modalities: Any = None,
        unlabelled: Any = "auto",
        device: Any = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.scoring = scoring
        self.cv = cv
        self.param_grid = param_grid
        self.embedding_dim = embedding_dim
        self.hidden_dim = hidden_dim
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.modalities = modalities
        self.unlabelled = unlabelled
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train every candidate on every fold. ``groups`` is for a splitter that needs them."""
        X, Y, rows = self._read_training_data(X, y)
        rng = make_rng(self.random_state)
        splits = self._splits(Y, rows, groups, rng)
        grid = list(ParameterGrid(DEFAULT_GRID if self.param_grid is None else self.param_grid))
        models = self._candidates(grid)
        converged = np.array([model._train(X, Y, splits, rng) for model in models])
        probas = np.array([self._out_of_fold(m.networks_[0], X, splits) for m in models])

        # Average the best candidates: as many as makes the Brier score lowest.
        briers = np.array([brier_score(Y, proba) for proba in probas])
        order = np.argsort(briers, kind="stable")
        choices = [order[:count] for count in range(1, len(order) + 1)]
        kept = min(choices, key=lambda choice: brier_score(Y, probas[choice].mean(axis=0)))
        if not converged[kept].all():
            warn_of_no_convergence(self.max_epochs)

        best = models[kept[0]]
        self.best_params_, self.history_ = grid[kept[0]], best.history_
        self.best_epoch_, self.n_iter_ = best.best_epoch_, best.n_iter_
        self.cv_results_ = {
            "params": grid,
            "brier": briers,
            "best_epoch": np.array([model.best_epoch_ for model in models]),
            "kept": np.isin(np.arange(len(grid)), kept),
        }
        self.oof_proba_ = probas[kept].mean(axis=0)
        held = np.isfinite(self.oof_proba_).all(axis=1)
        Y, proba = Y[held], self.oof_proba_[held]
        likeliest = DecisionRule(1.0, at_least_one=True)
        self.rule_ = choose_rule(Y, proba, self.scoring) if self.multilabel_ else likeliest
        self.best_score_ = signed_score(self.scoring, Y, proba, self.rule_)
        self.networks_ = [models[i].networks_[0] for i in kept]
        return self

    def _candidates(self, grid: list[dict[str, Any]]) -> list[CoDiSP]:
        if not grid:
            raise ValueError("param_grid holds no candidate.")
        if fixed := NOT_TUNABLE.intersection(name for params in grid for name in params):
            raise ValueError(f"param_grid cannot vary {sorted(fixed)}: all candidates share them.")
        shared = {name: getattr(self, name) for name in SHARED}
        models = [CoDiSP().set_params(**shared | TRAINING | params) for params in grid]
        for model in models:
            model._validate_params()
        return models

    def _splits(self, Y: np.ndarray, rows: np.ndarray, groups: Any, rng: Any) -> list[Split]:
        """The folds, cut down to the ``rows`` that have a label and a modality."""
        if len(rows) < 2:
            raise ValueError("CoDiSPCV needs at least 2 labelled rows, but got 1 sample.")
        target = Y if self.multilabel_ else np.where(np.isnan(Y[:, 0]), -1, Y.argmax(axis=1))
        if self.cv is None or isinstance(self.cv, Integral):
            if groups is not None:
                raise ValueError("groups needs a splitter that uses them: pass cv=GroupKFold().")
            n_folds = min(5 if self.cv is None else int(self.cv), len(rows))
            folds = LabelledKFold(n_folds, random_state=int(rng.integers(2**32)))
            return [(rows[train], rows[test]) for train, test in folds.split(rows, target[rows])]
        pairs = check_cv(self.cv).split(Y, target, groups)
        splits = [
            (np.intersect1d(train, rows), np.intersect1d(test, rows)) for train, test in pairs
        ]
        if not splits or not all(len(train) and len(test) for train, test in splits):
            raise ValueError("Every fold of cv needs labelled rows to train on and to hold out.")
        return splits

    def _out_of_fold(self, network: TrainedNetwork, X: Views, splits: list[Split]) -> np.ndarray:
        """Each row's probabilities from the members that held it out."""
        held = np.zeros((len(splits), len(X), 1), dtype=np.float32)
        for member, (_, rows) in enumerate(splits):
            held[member, rows] = 1
        total = np.zeros((len(X), len(self.prior_)), dtype=np.float32)
        for chunk, outputs in network.outputs(X, choose_device(self.device)):
            proba = outputs.step_logits[:, -1].sigmoid().cpu().numpy()
            total[chunk] = (held[:, chunk] * proba).sum(axis=0)
        return total / np.where(held.any(axis=0), held.sum(axis=0), np.nan)

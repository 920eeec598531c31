"""`CoDiSP`: the paper's model as a scikit-learn estimator (chapter 11)."""

import warnings
from collections.abc import Callable
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions

from mmbook.codisp.base import BaseCoDiSP, make_rng, positive_rate
from mmbook.codisp.decisions import DecisionRule
from mmbook.codisp.inputs import Batches, ModalityScaling
from mmbook.codisp.network import CoDiSPNetwork
from mmbook.codisp.stopping import Run, Split, hold_out, run_epochs
from mmbook.codisp.trained import TrainedNetwork, choose_device
from mmbook.codisp.training import Trainer, automatic_rate
from mmbook.views import Views

COUNT = Interval(Integral, 1, None, closed="left")
WEIGHT = Interval(Real, 0, None, closed="left")
TRAINER_SETTINGS = [field.name for field in fields(Trainer) if isinstance(field.default, Real)]


def warn_of_no_convergence(max_epochs: int) -> None:
    """Warn the caller of ``fit`` that training was cut short."""
    message = f"CoDiSP may still have been improving at max_epochs={max_epochs}. Raise it."
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


class CoDiSP(BaseCoDiSP):
    """Common and Discriminative Semantic Pursuit: many labels from several modalities.

    Each modality, and all of them together, are mapped to vectors that an LSTM reads in turn.
    Every step predicts the labels, helped through R by the step before. Absent modalities and
    unknown labels are masked. An epoch's cost is linear in the rows. Chapter 11 explains it.

    Parameters
    ----------
    embedding_dim, hidden_dim : int, default=64 and 32
        The size d of the common and specific vectors, and d_h of the LSTM's state.
    alpha, beta : float, default=0.1 and 100
        The weights of the orthogonal and the common loss in Eq. 8.
    dropout : float, default=0.4
        The share of each step's LSTM input that is dropped in training.
    batch_size : int, default=64
    learning_rate : float, default=0.003
    use_common : bool, default=True
        False gives CoDiSP-NC: the common vector keeps its losses but leaves the sequence.
    use_correlation : bool, default=True
        False holds R at zero.
    max_epochs : int, default=1000
    early_stopping : bool, default=True
        Keep the epoch with the lowest Brier score on held-out rows, and warn if ``max_epochs``
        cuts that search short. False trains on every row for exactly ``max_epochs``.
    validation_fraction : float, default=0.1
        The share of rows to hold out, at most 10,000. If that is under ten rows, none is held
        out, and training ends when the training rows' score levels off.
    patience : int, optional
        Stop after this many epochs without progress. The default is about 300 steps' worth.
    n_members : int, default=1
        Networks to train in one pass and average. Each holds out different rows.
    scale : {"standard", "rank"} or None, default="standard"
        Centre the columns and give them one small variance; ``"rank"`` also makes dense columns
        normal. None only fills scattered gaps with the column's mean.
    modality_dropout : float or "auto", default="auto"
        The chance that a training step hides one of a row's modalities (chapter 13). ``"auto"`` is
        the share of incomplete rows, up to 0.4, and so 0 for complete data. Above 0, each
        modality also gets a column that says whether it is present.
    input_noise : float, default=0
        Gaussian noise added in training, in standard deviations of each column (chapter 13).
    input_swap : float, default=0
        The share of cells that take another row's value in training (chapter 13).
    weight_decay : float, default=0
        As in AdamW (chapter 13).
    average_weights : bool, default=True
        Predict with a running average of the weights over recent steps, which steadies early
        stopping. The steps themselves are the same either way.
    modalities : dict or list, optional
        The column blocks of a 2-D ``X``: slices, positions or column names; or their widths.
    unlabelled : default="auto"
        What marks an unlabelled row of a 1-D ``y``, besides None and NaN. ``"auto"`` is -1,
        unless the labels are exactly -1 and 1.
    device : str, default="auto"
        A PyTorch device. ``"auto"`` takes a CUDA GPU if there is one.
    random_state : int, RandomState or Generator, optional
        Global random state is neither used nor changed.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (L,)
        The classes of a 1-D ``y``, or 0, ..., L - 1.
    label_names_ : pandas.Index or None
        The columns of ``Y``, if it was a DataFrame.
    label_correlation_ : array of shape (L, L)
        R. ``R[k, j]`` is the effect of label k on label j.
    history_ : dict of arrays, one value an epoch
        ``"loss"`` (Eq. 8) and its terms ``"prediction"``, ``"orthogonal"`` and ``"common"``, per
        training row; and ``"validation"``, the Brier score, if rows were held out.
    n_iter_, best_epoch_ : int
        The epochs run, and the one whose weights were kept, counting from 1.
    prior_ : array of shape (L,)
        Each label's frequency: the prediction for a row with no modality.
    networks_ : list of one TrainedNetwork
        The weights as arrays; ``networks_[0].module()`` is the `CoDiSPNetwork`.

    References
    ----------
    Y. Zhang, J. Shen, Z. Zhang and C. Wang, "Common and Discriminative Semantic Pursuit for
    Multi-Modal Multi-Label Learning", 2020. doi:10.3233/FAIA200278.

    Examples
    --------
    >>> a, b = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> Y = np.column_stack([a[:, 0] > 0, b[:, 0] > 0])
    >>> model = CoDiSP(random_state=0).fit({"a": a, "b": b}, Y)
    >>> model.predict({"a": [[2, 0, 0]], "b": [[-2, 0, 0]]})
    array([[1, 0]])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: [COUNT] for name in ("embedding_dim", "hidden_dim", "batch_size")},
        **{name: [COUNT] for name in ("max_epochs", "n_members")},
        **{name: [WEIGHT] for name in ("alpha", "beta", "input_noise", "weight_decay")},
        **{name: ["boolean"] for name in ("use_common", "use_correlation")},
        **{name: ["boolean"] for name in ("early_stopping", "average_weights")},
        **{name: [Interval(Real, 0, 1, closed="left")] for name in ("dropout", "input_swap")},
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "patience": [COUNT, None],
        "scale": [StrOptions({"standard", "rank"}), None],
        "modality_dropout": [Interval(Real, 0, 1, closed="both"), StrOptions({"auto"})],
        "modalities": [dict, "array-like", None],
        "device": [str, torch.device],
        "random_state": ["random_state", np.random.Generator],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        embedding_dim: int = 64,
        hidden_dim: int = 32,
        *,
        alpha: float = 0.1,
        beta: float = 100.0,
        dropout: float = 0.4,
        batch_size: int = 64,
        learning_rate: float = 3e-3,
        use_common: bool = True,
        use_correlation: bool = True,
        max_epochs: int = 1000,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        patience: int | None = None,
        n_members: int = 1,
        scale: str | None = "standard",
        modality_dropout: float | str = "auto",
        input_noise: float = 0.0,
        input_swap: float = 0.0,
        weight_decay: float = 0.0,
        average_weights: bool = True,
        modalities: Any = None,
        unlabelled: Any = "auto",
        device: Any = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.embedding_dim = embedding_dim
        self.hidden_dim = hidden_dim
        self.alpha = alpha
        self.beta = beta
        self.dropout = dropout
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.use_common = use_common
        self.use_correlation = use_correlation
        self.max_epochs = max_epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.n_members = n_members
        self.scale = scale
        self.modality_dropout = modality_dropout
        self.input_noise = input_noise
        self.input_swap = input_swap
        self.weight_decay = weight_decay
        self.average_weights = average_weights
        self.modalities = modalities
        self.unlabelled = unlabelled
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, callback: Callable[[Self], object] | None = None) -> Self:
        """Train on the rows that have a label and a modality.

        Parameters
        ----------
        X : Views, dict or list of modalities, or a 2-D array
        y : array or DataFrame of shape (N, L), or of shape (N,) for one class a row
            A label matrix holds {0, 1} or {-1, 1}, with NaN for unknown.
        callback : callable, optional
            Called with this estimator after each epoch, when it predicts with that epoch's weights.
        """
        X, Y, rows = self._read_training_data(X, y)
        self.rule_ = DecisionRule()
        rng = make_rng(self.random_state)
        fraction = self.validation_fraction if self.early_stopping else 0
        splits = [hold_out(Y, rows, fraction, rng) for _ in range(self.n_members)]
        if not self._train(X, Y, splits, rng, callback):
            warn_of_no_convergence(self.max_epochs)
        return self

    def _train(
        self,
        X: Views,
        Y: np.ndarray,
        splits: list[Split],
        rng: np.random.Generator,
        callback: Callable[[Self], object] | None = None,
    ) -> bool:
        """Train one member for each split, and return whether training converged."""
        settings = {name: getattr(self, name) for name in TRAINER_SETTINGS}
        if self.modality_dropout == "auto":
            settings["modality_dropout"] = automatic_rate(X.present[splits[0][0]])
        scalings = [ModalityScaling.fit(X.observed(name), self.scale) for name in X.names]
        if settings["modality_dropout"]:
            scalings = [scaling.with_flag() for scaling in scalings]
        architecture = {
            "widths": [len(scaling.spread) for scaling in scalings],
            "n_labels": Y.shape[1],
            "n_members": len(splits),
            **{name: int(getattr(self, name)) for name in ("embedding_dim", "hidden_dim")},
            **{name: bool(getattr(self, name)) for name in ("use_common", "use_correlation")},
        }
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        network = CoDiSPNetwork(**architecture, generator=generator).float()
        network.start_from_prior(torch.tensor(positive_rate(Y)))
        device = choose_device(self.device)
        trainer = Trainer(network.to(device), Batches(X, scalings, device), Y, rng, **settings)

        def adopt(run: Run) -> None:
            self.networks_ = [TrainedNetwork(architecture, run.weights, scalings)]
            self.history_, self.best_epoch_ = run.history, run.best_epoch
            self.n_iter_ = len(run.history["loss"])

        def report(run: Run) -> None:
            adopt(run)
            callback(self)  # type: ignore[misc]

        limits = (self.max_epochs, self.early_stopping, self.patience)
        run = run_epochs(trainer, splits, *limits, bool(self.verbose), report if callback else None)
        adopt(run)
        return run.converged

    def embed(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the first member's common vectors, (n, d), and specific vectors, (K, n, d)."""
        X, device = self._usable_views(X), choose_device(self.device)
        vectors = np.zeros((1 + len(X.names), len(X), self.networks_[0].module().embedding_dim))
        for rows, outputs in self.networks_[0].outputs(X, device):
            vectors[:, rows] = torch.cat([outputs.common[:1], outputs.specific[0]]).cpu().numpy()
        return vectors[0], vectors[1:]

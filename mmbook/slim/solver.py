"""Projected gradient descent on the box 0 ≤ F ≤ 1, with some rows held fixed (chapter 5)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmbook.matrices import as_matrix, inner

MEMORY = 10  # a step must improve on the worst of this many earlier values


@dataclass
class Solution:
    """The last F, the objective at each iterate, and whether ``tol`` was met. See chapter 5."""

    F: np.ndarray
    objective: np.ndarray
    converged: bool


def projected_gradient(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    F0: np.ndarray,
    free: np.ndarray,
    tol: float = 1e-3,
    max_iter: int = 1000,
    curvature: np.ndarray | float = 1.0,
) -> Solution:
    """Minimise a function of F over 0 ≤ F ≤ 1, moving only the ``free`` rows. See chapter 5.

    Step lengths are Barzilai and Borwein's, guarded by a non-monotone line search.

    Parameters
    ----------
    objective : function
        Takes F, and returns the value and the gradient.
    F0 : array of shape (n, C)
        A starting point inside the box.
    free : array of shape (n,), bool
    tol : float
        Stop once the part of the gradient that F is free to follow is this small a share of the
        whole gradient, or when rounding hides any further progress.
    max_iter : int
    curvature : float or array of shape (n,)
        Each row's rough second derivative. A row's gradient is divided by it.
    """
    F = as_matrix(F0, "F0")
    resolution = 4 * np.finfo(F.dtype).eps
    stiffness = np.empty_like(F)
    stiffness[:] = np.reshape(curvature, (-1, 1))
    mobility = np.reshape(free, (-1, 1)) / stiffness
    value, gradient = objective(F)
    values, length = [value], 1.0
    while True:
        blocked = (mobility == 0) | ((F == 0) & (gradient > 0)) | ((F == 1) & (gradient < 0))
        projected = gradient * ~blocked
        converged = inner(projected, projected) <= tol**2 * inner(gradient, gradient)
        if converged or len(values) > max_iter:
            return Solution(F, np.array(values), converged)

        while True:  # shorten the step until it gains a fair share of what the slope promises
            new_F = np.clip(F - length * mobility * gradient, 0, 1)
            step = new_F - F
            if max(step.max(), -step.min()) <= resolution:
                return Solution(F, np.array(values), converged=True)
            value, new_gradient = objective(new_F)
            if not np.isfinite(value):
                raise ValueError("The objective overflowed: scale the features.")
            if value <= max(values[-MEMORY:]) + 1e-4 * inner(gradient, step):
                break
            length /= 4

        # The next length is the one that would be exact for a parabola through these two points.
        bend = inner(step, new_gradient - gradient)
        length = min(inner(step, stiffness * step) / bend if bend > 0 else 4 * length, 1e10)
        F, gradient = new_F, new_gradient
        values.append(value)

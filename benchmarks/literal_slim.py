"""SLIM as the paper writes it, misprints corrected: a dense H, N×N residuals, shrinking steps."""

import numpy as np


def literal_slim(matrices, present, codes, lambda1, lambda2, steps=150, first_step=1.0):
    """Return F and the final value of Eq. 9, for dense (n, d_k) matrices with zero absent rows."""
    n, labelled = len(codes), codes >= 0
    H, similarities = np.zeros((n, n)), []
    for X, p in zip(matrices, present.T.astype(float), strict=True):
        eta = p.sum()
        C = np.diag(p) - np.outer(p, p) / eta
        B = X.T @ C
        A = np.linalg.inv(B @ B.T + eta * lambda1 * np.eye(len(B)))
        H += (C - B.T @ A @ B) / (2 * eta)
        Z = X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300)
        similarities.append((Z @ Z.T, np.outer(p, p), eta))

    Y = np.eye(codes.max() + 1)[codes[labelled]]
    F = np.tile(Y.mean(axis=0), (n, 1))
    F[labelled] = Y
    for t in range(1, steps + 2):
        HF = H @ F
        value, gradient = np.sum(F * HF), 2 * HF
        for M, pairs, eta in similarities:
            E = pairs * (F @ F.T) - M
            size = np.linalg.norm(E)
            value += lambda2 * size / (2 * eta)
            gradient += lambda2 * E @ F / (eta * size)
        if t <= steps:
            F = np.clip(F - first_step * n / t * gradient, 0, 1)
            F[labelled] = Y
    return F, value

"""Compare two methods on the splits that they share."""

import numpy as np
import pandas as pd
from scipy import stats

MEAN = "mean"


def paired(
    results: pd.DataFrame, first: str, second: str, metric: str, overlap: float = 0.0
) -> pd.DataFrame:
    """How far one method is ahead of another, with a 95% interval (Chapters 7 and 12).

    Scores are subtracted split by split, which cancels the luck of the split. Only seeds that both
    methods ran on every data set that they share enter the last row.

    Parameters
    ----------
    results : DataFrame
        Rows from `reproduce`, `evaluate_slim` or `evaluate_codisp`, under one condition.
    first, second : str
        Names of methods. The difference is ``first - second``.
    metric : str
        A column of `results`.
    overlap : float, default=0
        With 0 the interval says what more splits of these same rows would give. The ratio of test
        to training rows widens it to allow for the rows that splits share: the variance of the
        mean becomes ``(1 / n + overlap)`` times that of one difference.

    Returns
    -------
    DataFrame
        A row for each data set and a last one, ``"mean"``, for their average. Columns
        ``difference``, ``low``, ``high`` (Student's t), ``wins`` (splits with a positive
        difference) and ``splits``.
    """
    for method in (first, second):
        if method not in set(results["method"]):
            raise ValueError(f"The results hold no method {method!r}.")
    both = results[results["method"].isin([first, second])]
    if both.duplicated(["method", "dataset", "seed"]).any():
        raise ValueError("The results mix conditions, such as ratios: select one first.")
    scores = both.pivot(index=["seed", "dataset"], columns="method", values=metric)
    gaps = (scores[first] - scores[second]).dropna().unstack()
    gaps[MEAN] = gaps.mean(axis=1, skipna=False)
    n, difference = gaps.count(), gaps.mean()
    margin = stats.t.ppf(0.975, n - 1) * gaps.std() * np.sqrt(1 / n + overlap)
    return pd.DataFrame(
        {
            "difference": difference,
            "low": difference - margin,
            "high": difference + margin,
            "wins": (gaps > 0).sum(),
            "splits": n,
        }
    )

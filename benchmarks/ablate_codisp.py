"""Measure what each extension of CoDiSP adds, on ten folds of Emotions, Yeast and Scene.

    python -m benchmarks.ablate_codisp [ablation] [gaps]

Each study writes book/results/beyond_codisp_<study>.csv: one row for each data set, fold and
variant, with the six metrics on the test fold. Every choice is made inside the training rows.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.pipeline import make_pipeline
from tqdm import tqdm

from mmbook import CoDiSP, CoDiSPCV, datasets
from mmbook.codisp import DecisionRule, choose_rule
from mmbook.codisp.decisions import candidate_rules, signed_score
from mmbook.experiments import codisp_split
from mmbook.metrics import MULTILABEL_METRICS, multilabel_scores
from mmbook.preprocessing import FillAndConcatenate, make_incomplete

RESULTS = Path(__file__).parents[1] / "book" / "results"
DATASETS = ("emotions", "yeast", "scene")
PLAIN = DecisionRule()


class RememberingCV(CoDiSPCV):
    """Keeps the candidates that `CoDiSPCV` drops, so that no ablation step trains them again."""

    def _candidates(self, grid):
        self.candidates_ = super()._candidates(grid)
        return self.candidates_


def row(study, variant, Y, proba, rule=PLAIN, scoring=""):
    scores = multilabel_scores(Y, rule.apply(proba), proba)
    return {"study": study, "variant": variant, "scoring": scoring, "rule": rule.kind, **scores}


def member_probas(network, X):
    """Each member's own probabilities, (M, n, L)."""
    chunks = network.outputs(X, torch.device("cpu"))
    return np.concatenate([out.step_logits[:, -1].sigmoid() for _, out in chunks], axis=1)


def ablation(X, Y, X_test, Y_test, seed):
    """From CoDiSP() to CoDiSPCV() a step at a time; then each metric's own decision rule."""
    for variant, averaged in [("last weights", False), ("CoDiSP()", True)]:
        model = CoDiSP(average_weights=averaged, random_state=seed).fit(X, Y)
        yield row("steps", variant, Y_test, model.predict_proba(X_test))

    search = RememberingCV(random_state=seed).fit(X, Y)
    quiet, noisy, ranked = (member_probas(c.networks_[0], X_test) for c in search.candidates_)
    proba, held_out = search.predict_proba(X_test), search.oof_proba_
    yield row("steps", "+ training settings", Y_test, quiet[0])
    yield row("steps", "+ fold ensemble", Y_test, quiet.mean(axis=0))
    yield row("steps", "+ input noise", Y_test, noisy.mean(axis=0))
    yield row("steps", "+ rank scaling and swaps", Y_test, ranked.mean(axis=0))
    yield row("steps", "+ choice of candidates", Y_test, proba)
    yield row("steps", "CoDiSPCV()", Y_test, proba, search.rule_, search.scoring)

    # `scoring` picks only the rule, so these equal fresh fits of CoDiSPCV(scoring=metric).
    rules = list(candidate_rules(Y, held_out))
    for metric in MULTILABEL_METRICS:
        yield row("table2", "CoDiSPCV", Y_test, proba, choose_rule(Y, held_out, metric), metric)
        for kind in dict.fromkeys(rule.kind for rule in rules) if metric != "ranking_loss" else ():
            family = (rule for rule in rules if rule.kind == kind)
            best = max(family, key=lambda rule: signed_score(metric, Y, held_out, rule))
            yield row("rules", kind, Y_test, proba, best, metric)


def gaps(X, Y, X_test, Y_test, seed):
    """Half the rows keep one modality; or half the training labels are unknown."""
    rng = np.random.default_rng(seed)
    X_gaps, test_gaps = make_incomplete(X, 0.5, rng), make_incomplete(X_test, 0.5, rng)
    Y_gaps = np.where(rng.random(Y.shape) < 0.5, np.nan, Y)

    def net(**params):
        return CoDiSP(random_state=seed, **params)

    filled = make_pipeline(FillAndConcatenate("mean"), net(modalities=list(X.widths)))
    for study, variant, model, train, labels, test in [
        ("incomplete", "mean-filling", filled, X_gaps, Y, test_gaps),
        ("incomplete", "mask only", net(modality_dropout=0), X_gaps, Y, test_gaps),
        ("incomplete", "CoDiSP()", net(), X_gaps, Y, test_gaps),
        ("incomplete test", "CoDiSP()", net(), X, Y, test_gaps),
        ("incomplete test", "modality dropout", net(modality_dropout=0.4), X, Y, test_gaps),
        ("unknown labels", "taken as negative", net(), X, np.nan_to_num(Y_gaps), X_test),
        ("unknown labels", "CoDiSP()", net(), X, Y_gaps, X_test),
        ("unknown labels", "+ input noise", net(input_noise=0.7), X, Y_gaps, X_test),
    ]:
        yield row(study, variant, Y_test, model.fit(train, labels).predict_proba(test))


STUDIES = {"ablation": ablation, "gaps": gaps}


def main(names):
    torch.set_num_threads(1)
    RESULTS.mkdir(exist_ok=True)
    for name in names:
        rows = [
            {"dataset": dataset, "fold": fold, **result}
            for dataset in DATASETS
            for fold in tqdm(range(10), desc=f"{name}, {dataset}")
            for result in STUDIES[name](*codisp_split(*datasets.load(dataset), fold), seed=fold)
        ]
        path = RESULTS / f"beyond_codisp_{name}.csv"
        pd.DataFrame(rows).to_csv(path, index=False, float_format="%.5f")


if __name__ == "__main__":
    main(sys.argv[1:] or STUDIES)

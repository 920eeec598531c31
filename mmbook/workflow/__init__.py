"""From tables to checked predictions: the steps of ``mmbook fit`` and ``predict`` (Chapter 14)."""

from mmbook.workflow.describing import describe_file, describe_model, describe_table
from mmbook.workflow.evaluation import evaluate, format_scores
from mmbook.workflow.joining import join_report, join_tables
from mmbook.workflow.leaks import check_leaks, find_leaks
from mmbook.workflow.models import choose_estimator, fit_model, predict_table, read_modality

__all__ = [
    "check_leaks",
    "choose_estimator",
    "describe_file",
    "describe_model",
    "describe_table",
    "evaluate",
    "find_leaks",
    "fit_model",
    "format_scores",
    "join_report",
    "join_tables",
    "predict_table",
    "read_modality",
]

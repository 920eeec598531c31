"""The papers' data sets, two that need no download, and synthetic ones (Chapter 1)."""

from mmbook.datasets.cache import cache_dir, fetch, is_cached
from mmbook.datasets.loaders import label_names, list_datasets, load
from mmbook.datasets.registry import NAMES, DatasetInfo, info
from mmbook.datasets.synthetic import make_multiclass, make_multilabel

__all__ = [
    "NAMES",
    "DatasetInfo",
    "cache_dir",
    "fetch",
    "info",
    "is_cached",
    "label_names",
    "list_datasets",
    "load",
    "make_multiclass",
    "make_multilabel",
]

import numpy as np
import pandas as pd
import pytest

from mmbook.workflow import join_report, join_tables

DRUGS = pd.DataFrame(
    {"a": [1, 2, np.nan, np.nan], "b": [5, 6, 7, np.nan]}, ["p1", "p2", "p3", "p4"]
)
GENES = pd.DataFrame({"g": [30.0, 50.0, 10.0]}, ["p3", "P5", "p1"])
LABELS = pd.Series(["U", "M", None, "M", "U"], ["p3", "p1", "p2", "p4", "p05"], name="status")
TABLES = {"drugs": DRUGS, "genes": GENES}


def test_rows_are_matched_by_id_and_need_a_modality():
    X, y = join_tables(TABLES, LABELS)
    assert X.index.tolist() == ["p1", "p2", "p3", "P5"]
    assert X.present.tolist() == [[True, True], [True, False], [True, True], [False, True]]
    assert X.observed("genes").ravel().tolist() == [10, 30, 50]
    assert y.fillna("").tolist() == ["M", "", "U", ""]


def test_report_counts_what_was_worked_out_by_hand():
    lines = [" ".join(line.split()) for line in join_report(TABLES, LABELS).splitlines()]
    assert lines[0] == "4 rows have a modality, and 2 of them have a label."
    assert {"drugs 3 2 1 1", "genes 3 1 0 0"} < set(lines)
    assert {"drugs + genes 2 2", "drugs 1 0", "genes 1 0"} < set(lines)
    assert "status: 1 'M', 1 'U', 2 unlabelled" in lines
    assert lines[-3:] == [
        "Ids only in genes (1, used unlabelled): 'P5'",
        "Ids only in the labels (1, not used): 'p05'",
        "Check these ids, which are alike but were NOT joined: 'P5' and 'p05'",
    ]


@pytest.mark.parametrize(
    ("genes", "message"),
    [
        (GENES.T, "'genes' looks transposed.*--samples-in-columns genes"),
        (GENES.set_axis(["x", "y", "z"]), "No id of the table 'genes'"),
        (GENES.assign(patient=[3.0, 5, 1]), "--id genes=patient"),
    ],
)
def test_a_table_that_cannot_be_joined_is_named(genes, message):
    with pytest.raises(ValueError, match=message):
        join_tables({"drugs": DRUGS, "genes": genes}, LABELS.rename_axis("patient"))


def test_labels_that_match_nothing_are_refused():
    with pytest.raises(ValueError, match="No id of the labels"):
        join_tables(TABLES, LABELS.set_axis(list("vwxyz")))


def test_numbered_features_are_not_taken_for_numbered_ids():
    numbers = [str(i) for i in range(50)]
    labels = pd.Series(["a", "b"] * 10, numbers[:20])
    wide = pd.DataFrame(1.0, numbers[:10], numbers)
    assert len(join_tables({"wide": wide}, labels)[0]) == 10
    with pytest.raises(ValueError, match="transposed"):
        join_tables({"turned": pd.DataFrame(1.0, numbers[:3], numbers[:20])}, labels)

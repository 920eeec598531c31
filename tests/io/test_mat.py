import contextlib
import struct
import tracemalloc
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from mmbook.io import read_dataset, read_matlab

pytestmark = pytest.mark.filterwarnings("error")

N = 12
rng = np.random.default_rng(0)
A, B, SQUARE = (rng.integers(1, 9, (N, width)).astype(float) for width in (5, 20, N))
CLASSES = np.arange(N) % 3 + 1
FLAGS = rng.integers(2, size=(N, 4))
PRESENT = np.column_stack([np.arange(N) % 4 != 0, np.arange(N) % 4 != 1])


def cell(*items):
    array = np.empty((1, len(items)), dtype=object)
    for k, item in enumerate(items):
        array[0, k] = item
    return array


def save_v73(path, variables):
    """Write the HDF5 layout of MATLAB v7.3."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, item in value.items():
                put(node, field, item)
        elif sparse.issparse(value):
            node, kind, matrix = group.create_group(name), "double", sparse.csc_array(value)
            node.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
            node["data"] = matrix.data
            node["ir"], node["jc"] = matrix.indices.astype("u8"), matrix.indptr.astype("u8")
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "<u2")
            node, kind = group.create_dataset(name, data=codes[:, None]), "char"
        elif np.asarray(value).dtype == object:
            node, kind = group.create_dataset(name, value.T.shape, h5py.ref_dtype), "cell"
            store = group.file.require_group("#refs#")
            for position in np.ndindex(node.shape):
                node[position] = put(store, str(len(store)), value.T[position]).ref
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


WRITERS = {
    "v5": savemat,
    "v7": lambda path, variables: savemat(path, variables, do_compression=True),
    "v7.3": save_v73,
}


@pytest.fixture(params=["v7", "v7.3"])
def read(request, tmp_path):
    def write_and_read(variables, **options):
        WRITERS[request.param](tmp_path / "set.mat", variables)
        return read_dataset(tmp_path / "set.mat", **options)

    return write_and_read


def assert_views(X, matrices, present=None):
    present = np.ones((N, len(matrices)), bool) if present is None else present
    assert_array_equal(X.present, present)
    for name, matrix, rows in zip(X.names, matrices, present.T, strict=True):
        observed = X.observed(name)
        assert_array_equal(observed.toarray() if X.is_sparse(name) else observed, matrix[rows])


def triplets(matrix):
    rows, columns = matrix.nonzero()
    table = np.column_stack([rows + 1, columns + 1, matrix[rows, columns]])
    return np.vstack([[*matrix.shape, len(rows)], table]).astype(np.uint16)


ROW_NUMBERS = cell(*(np.flatnonzero(rows)[:, None] + 1 for rows in PRESENT.T))
MASKS = {
    "ones present": {"ind": PRESENT.astype(np.uint8)},
    "ones missing": {"MissingStatus": 1.0 - PRESENT},
    "unnamed and transposed": {"G": PRESENT.T * 1.0},
    "a vector a view": {"mask": cell(*(PRESENT.T * 1.0))},
    "row numbers": {"index": ROW_NUMBERS},
}
LABELS = {
    "column": (CLASSES[:, None].astype(np.uint8), CLASSES),
    "row": (CLASSES - 1.0, CLASSES - 1),
    "repeated": (cell(CLASSES, CLASSES), CLASSES),
    "text": (
        cell(*np.array(["", "cat", "dog", "émeu"])[CLASSES].tolist()),
        np.array(["", "cat", "dog", "émeu"])[CLASSES],
    ),
    "some unknown": (
        np.where(CLASSES == 3, np.nan, CLASSES),
        np.where(CLASSES == 3, np.nan, CLASSES),
    ),
    "one-hot": (np.eye(3)[CLASSES - 1], CLASSES - 1),
    "flags": (FLAGS, FLAGS),
    "signs in columns": (2 * FLAGS.T - 1, FLAGS),
    "sparse flags": (sparse.csc_array(FLAGS * 1.0), FLAGS),
}


@settings(max_examples=200)
@given(
    version=st.sampled_from(list(WRITERS)),
    container=st.sampled_from(["row cell", "column cell", "variables", "struct"]),
    storage=st.sampled_from([np.float64, np.float32, np.uint8, sparse.csc_array, triplets]),
    transposed=st.booleans(),
    gaps=st.sampled_from([None, "nan", *MASKS]),
    label_name=st.sampled_from(["y", "Y", "gt", "gnd", "truth", "truelabel", "labels", "target"]),
    label_form=st.sampled_from(list(LABELS)),
    as_sparse=st.booleans(),
)
def test_generated_layouts(
    tmp_path_factory,
    version,
    container,
    storage,
    transposed,
    gaps,
    label_name,
    label_form,
    as_sparse,
):
    present = PRESENT if gaps else np.ones_like(PRESENT)
    blank, storage = (np.nan, np.float64) if gaps == "nan" else (0, storage)
    stored = [np.where(rows[:, None], m, blank) for m, rows in zip((A, B), present.T, strict=True)]
    stored = [storage(matrix.T if transposed else matrix) for matrix in stored]
    variables = {
        "row cell": {"X": cell(*stored)},
        "column cell": {"fea": cell(*stored).T},
        "variables": {"V2": stored[0], "V10": stored[1]},
        "struct": {"data": {"image": stored[0], "text": stored[1]}},
    }[container]
    labels, expected = LABELS[label_form]
    variables |= {label_name: labels, "k": 3, "title": "made up", **MASKS.get(gaps, {})}
    path = tmp_path_factory.mktemp("mat") / "set.mat"
    WRITERS[version](path, variables)

    X, y = read_dataset(path, sparse=as_sparse)
    assert_views(X, [A, B], present)
    assert_array_equal(y, expected)
    assert X.is_sparse(X.names[0]) == (as_sparse or storage in (sparse.csc_array, triplets))


@pytest.mark.parametrize(
    ("variables", "labels"),
    [
        ({"X": A, "Y": B, "gt": CLASSES}, CLASSES),
        ({"p": A, "q": B.T, "species": CLASSES}, CLASSES),
        ({"X": cell(A, B), "tags": FLAGS}, FLAGS),
        ({"X": cell(cell(A, B)), "y": cell(*CLASSES)}, CLASSES),
        ({"X_missing": cell(A, B), "y": CLASSES, "classes": np.arange(5)}, CLASSES),
        (
            {"X1": A, "X2": B, "y": CLASSES, "gt": 1.0 * CLASSES, "T": np.eye(3)[CLASSES - 1]},
            CLASSES,
        ),
    ],
)
def test_roles_follow_from_shapes(read, variables, labels):
    X, y = read(variables)
    assert_views(X, [A, B])
    assert_array_equal(y, labels)


def test_a_square_view_follows_the_others(read):
    assert_views(read({"X": cell(A.T, SQUARE.T), "y": CLASSES})[0], [A, SQUARE])
    assert_views(read({"X": SQUARE.T, "y": CLASSES}, samples_in="columns")[0], [SQUARE])


def test_views_that_store_only_the_rows_they_have(read):
    stored = cell(A[PRESENT[:, 0]].T, sparse.csc_array(B[PRESENT[:, 1]].T))
    assert_views(read({"X": stored, "index": ROW_NUMBERS, "y": CLASSES})[0], [A, B], PRESENT)


def test_the_files_own_view_names_are_used(read):
    X, _ = read({"X": cell(A, B), "y": CLASSES, "feanames": cell("hog", "gist")})
    assert X.names == ("hog", "gist")


def test_the_caller_names_variables(read):
    variables = {"X": cell(A, B), "a": CLASSES, "b": FLAGS, "folds": cell(1 - PRESENT, 1 * PRESENT)}
    X, y = read(variables, views={"b": "X{2}", "a": "X{1}"}, labels="b", present="~folds{1}")
    assert X.names == ("b", "a")
    assert_views(X, [B, A], PRESENT)
    assert_array_equal(y, FLAGS)
    assert read({"X": cell(A, B)}, labels=False)[1] is None


@pytest.mark.parametrize(
    ("extra", "message", "present"),
    [
        ({"W": SQUARE}, r"leaving out \['W'\]", None),
        ({"folds": cell(*[1 * PRESENT] * 3)}, r"leaving out \['folds'\]", None),
        ({"mask": 1 * PRESENT}, "1 means present", PRESENT),
        ({"y": CLASSES - 2}, "-1, which estimators read as unlabelled", None),
    ],
)
def test_a_likely_reading_is_announced(read, extra, message, present):
    with pytest.warns(UserWarning, match=message):
        X, _ = read({"X": cell(A, B), "y": CLASSES, **extra})
    assert_views(X, [A, B], present)


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ({"folds": cell(1 * PRESENT, 1 * PRESENT)}, {}, "labels=False"),
        ({"X": A, "y": CLASSES, "gt": np.sort(CLASSES)}, {}, "could be the labels"),
        ({"X": cell(A, B), "y": cell(CLASSES, np.sort(CLASSES)), "z": CLASSES}, {}, "labels="),
        ({"X": A, "y": CLASSES / 7, "batch": CLASSES}, {}, "labels="),
        ({"X": SQUARE, "y": CLASSES}, {}, "samples_in="),
        ({"X": A}, {"labels": False}, "5 or 12 samples"),
        ({"P": cell(A, B), "Q": cell(B, A), "y": CLASSES}, {}, "Choose with views="),
        (
            {"Xtr": A, "Xte": A + 1, "Ytr": CLASSES, "Yte": np.sort(CLASSES)},
            {"labels": "Ytr"},
            "Choose with views=",
        ),
        ({"X": cell(A, B[1:]), "y": CLASSES}, {}, "share no number of samples"),
        ({"X": cell(A, "text"), "y": CLASSES}, {}, r"X\{2\} is text"),
        ({"X": cell(A, B), "y": CLASSES, "missing": 1 - PRESENT}, {}, "present='~missing'"),
        ({"a": A, "b": B, "c": 1 * PRESENT, "y": CLASSES}, {}, "do not confirm"),
        ({"X": A, "Y": FLAGS - np.eye(N, 4)}, {}, "-1, 0 and 1"),
        ({"X": A, "y": CLASSES}, {"views": "Z"}, "no variable Z"),
        ({"X": A, "y": CLASSES}, {"labels": "X"}, "X holds neither"),
        ({"X": A, "Z": B, "y": CLASSES}, {"present": "X"}, "X is no mask"),
    ],
)
def test_an_unclear_file_is_listed(read, variables, options, message):
    with pytest.raises(ValueError, match=message) as error:
        read(variables, **options)
    listing = str(error.value).partition("The file holds: ")[2]
    assert all(f"{name} (" in listing for name in variables)


def test_stray_bytes_after_the_variables_are_skipped(tmp_path):
    path = tmp_path / "set.mat"
    savemat(path, {"X": cell(A, B), "y": CLASSES})
    path.write_bytes(path.read_bytes() + b"left over")
    with pytest.warns(UserWarning, match="last 9 bytes"):
        assert_views(read_dataset(path)[0], [A, B])


@pytest.mark.parametrize("version", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, version):
    path = tmp_path / "set.mat"
    WRITERS[version](path, {"y": CLASSES, "X": cell(A, B)})
    whole = path.read_bytes()
    for length in (0, 100, 130, len(whole) // 2, len(whole) - 9):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"truncated or damaged|not a MATLAB file"):
            read_dataset(path)


@settings(max_examples=100)
@given(st.sampled_from(["v5", "v7"]), st.floats(0, 0.999), st.integers(0, 255))
def test_a_changed_byte_never_crashes_the_reader(tmp_path_factory, version, place, byte):
    path = tmp_path_factory.mktemp("mat") / "set.mat"
    WRITERS[version](path, {"X": cell(A[:3, :2], sparse.csc_array(A[:3])), "y": [1, 2, 1]})
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] = byte
    path.write_bytes(content)
    with contextlib.suppress(ValueError, UserWarning):
        assert read_dataset(path)[1].shape == (3,)


@pytest.mark.parametrize(
    ("matrix", "good", "bad"),
    [
        (A, (6, 8, 6), (6, 8, 5)),  # dense, but classed as sparse
        (A, (6, 8, 6), (6, 8, 0x806)),  # complex, with no imaginary part
        (A, (9, 8 * A.size), (14, 8 * A.size)),  # a matrix where the values should be
        (sparse.csc_array(np.eye(3, 2)), (5, 12, 0, 1, 2), (5, 12, 0, 1, 0)),  # column starts fall
    ],
)
def test_damage_that_crashes_scipy_is_refused(tmp_path, matrix, good, bad):
    path = tmp_path / "set.mat"
    savemat(path, {"X": cell(matrix, B)})
    good, bad = (np.array(words, np.int32).tobytes() for words in (good, bad))
    path.write_bytes(path.read_bytes().replace(good, bad, 1))
    with pytest.raises(ValueError, match="damaged"):
        read_matlab(path)


def declare_huge(path, kind):
    """Write a file of a few kilobytes that claims to hold hundreds of gigabytes."""
    if kind == "hdf5":
        save_v73(path, {"y": CLASSES})
        with h5py.File(path, "a") as file:
            file.create_dataset("X", (10**6, 10**6), "f8", chunks=(10, 10))
    elif kind == "hdf5 sparse":
        save_v73(path, {"X": sparse.csc_array((10**12, 3))})
    elif kind == "sparse":
        savemat(path, {"X": sparse.csc_array((2 * 10**9, 3))})
    elif kind == "triplets":
        savemat(path, {"X": np.array([[10**11, 10**11, 1], [1, 1, 1]])})
    elif kind == "compressed":
        savemat(path, {})
        body = zlib.compress(struct.pack("=II", 14, 4 * 10**9) + bytes(10**6))
        path.write_bytes(path.read_bytes() + struct.pack("=II", 15, len(body)) + body)
    else:
        inner = cell(*[A] * 7) if kind == "cell" else np.ones((1, 7))
        savemat(path, {"X": cell(inner, B)})
        small, huge = struct.pack("=4i", 5, 8, 1, 7), struct.pack("=4i", 5, 8, 10**5, 10**6)
        path.write_bytes(path.read_bytes().replace(small, huge))


@pytest.mark.parametrize(
    "kind", ["hdf5", "hdf5 sparse", "sparse", "triplets", "compressed", "cell", "matrix"]
)
def test_a_small_file_cannot_claim_much_memory(tmp_path, kind):
    declare_huge(tmp_path / "set.mat", kind)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="over the limit"):
            read_dataset(tmp_path / "set.mat", labels=False, samples_in="rows")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_the_limit_is_the_callers(read):
    with pytest.raises(ValueError, match=r"over the limit of 2,000\. Raise max_bytes"):
        read({"X": cell(A, B), "y": CLASSES}, max_bytes=2000)


@pytest.mark.parametrize("kind", ["link", "storage", "cycle"])
def test_hdf5_cannot_reach_other_files_or_loop(tmp_path, kind):
    path, other = tmp_path / "set.mat", tmp_path / "other.mat"
    save_v73(path, {"y": CLASSES})
    save_v73(other, {"X": A})
    with h5py.File(path, "a") as file:
        if kind == "link":
            file["X"] = h5py.ExternalLink(other, "X")
        elif kind == "storage":
            file.create_dataset("X", (N, 2), "u1", external=[(other, 0, 2 * N)])
        else:
            loop = file.create_dataset("X", (1, 1), h5py.ref_dtype)
            loop[0, 0] = loop.ref
    with pytest.raises(ValueError, match=r"is a link|another file|holds itself"):
        read_matlab(path)

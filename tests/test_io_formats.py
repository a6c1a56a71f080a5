"""ARFF, MATLAB, Parquet and sparse files."""

import json
import tracemalloc
from datetime import date
from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import savemat

from svmqp.io.memory import transform
from svmqp.io.prepare import prepare
from svmqp.io.read import read
from svmqp.io.recipe import Recipe
from svmqp.support.errors import InputError

X = np.array([[1.5, 0, 2], [0, 3, 0], [4, 0, 0], [0, 0, 5]])
Y = np.array([1, -1, 1, -1])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def written(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return read(name)


def arff(attribute, rows):
    return written("a", f"% note\n@RELATION r\n@attribute x numeric\n{attribute}\n@attribute c {{a,b}}\n@data\n{rows}")


@pytest.mark.parametrize(
    "attribute, rows, cells",
    [
        ("@attribute s {u,v, w}", "1,u,a\n2, w ,b", ["u", "w"]),
        ("@attribute s{u,'v w'}", "1,u,a\n2,'v w',b", ["u", "v w"]),
        ('@attribute "s t" REAL % cm', "1,2,a % it's\n% gap\n2,?,b", ["2", None]),
        ("@attribute\ts\tinteger [0,9]", "1\t2.5\ta\n2 5 b,", ["2.5", "5"]),
        ("@attribute s {né,là}", "1,né,a\n2,là,b", ["né", "là"]),
        ("@attribute s {NA,null,'?'}", "1,NA,a\n2,null,b\n3,'?',a\n4,?,b", ["NA", "null", "?", None]),
        ("@attribute s string", "1,'it\\'s 5% {so}',a\n2,\"a,b\",b", ["it's 5% {so}", "a,b"]),
        ("@attribute s {u,v}", "{0 1}\n{0 2, 1 v, 2 b}\n{}\n{1 ?}\n3,v,a", ["u", "v", "u", None, "v"]),
        ("@attribute s date", "1,2020-01-02T10:00:00,a\n2,?,b", ["2020-01-02T10:00:00", None]),
        ("@attribute s date 'dd/MM/yy H:mm'", "1,'01/02/20 7:30',a", ["2020-02-01T07:30:00"]),
    ],
)
def test_arff_cells(attribute, rows, cells):
    column = arff(attribute, rows).columns[1]
    assert [None if gap else column.word(row) for row, gap in enumerate(column.missing)] == cells


@pytest.mark.parametrize(
    "attribute, row, message",
    [
        ("@attribute s real", "1,2,a,b", "line 7.*4 values for 3"),
        ("@attribute s real", "1,,a", "line 7.*2 values for 3"),
        ("@attribute s real", "1,NA,a", "line 7.*'NA' does not fit"),
        ("@attribute s real", "1,2,z", "line 7.*'z' is not a declared value"),
        ("@attribute s real", "{3 1}", "line 7.*indices from 0 to 2"),
        ("@attribute s real", "1,2,a,{-1}", "line 7.*weight"),
        ("@attribute s string", "1,'open,a", "line 7.*not closed"),
        ("@attribute s date", "1,soon,a", "line 7.*'soon'"),
        ("@attribute s relational", "", "line 4.*type of 's'"),
        ("@attribute x real", "1,2,a", "same name"),
    ],
)
def test_arff_mistakes(attribute, row, message):
    with pytest.raises(InputError, match=message):
        arff(attribute, row)


def test_arff_weights_dates_and_declared_values():
    data = prepare(arff("@attribute s date yyyy-MM-dd", "1,1970-01-03,a,{3}\n{0 2,2 b}\n3,?,?"), scale="none")
    assert (data.X.tolist(), data.weights.tolist(), data.lines.tolist()) == ([[1, 2], [2, 0]], [3, 1], [7, 8])
    data = prepare(arff("@attribute s {NA,EU}", "1,NA,a\n2,EU,b"), scale="none")
    assert data.X.tolist() == [[1, 0, 1], [2, 1, 0]] and transform(data.recipe, [[5, "NA"]]).tolist() == [[5, 0, 1]]


def test_a_wide_sparse_arff_stays_sparse():
    header = "@relation r\n@attribute c {a,b}\n" + "".join(f"@attribute w{j} numeric\n" for j in range(3000))
    data = prepare(written("a.arff", header + "@data\n{1 2, 3000 7}\n{0 b, 2 5}"))
    assert (data.X.shape, data.X.nnz, data.X[0, 2999], data.y.tolist()) == ((2, 3000), 3, 7, ["a", "b"])


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "y": Y},
        {"X": X, "Y": Y[:, None].astype(np.int8), "Xval": X[:2], "yval": Y[:2]},
        {"inst": sparse.csc_matrix(X), "truth": Y[:, None], "C": 1.0},
        {"X": sparse.csc_matrix(X), "y": sparse.csc_matrix(Y[:, None])},
        {"fea": X.T, "gnd": Y},
        {"study": {"features": X, "labels": Y}, "about": "a note"},
        {"meas": X, "species": np.array(["1", "-1", "1", "-1"], object), "names": np.array(["a", "b", "c"], object)},
        {"data": np.c_[X, Y]},
    ],
)
def test_matlab_files(variables):
    savemat("a.mat", variables, do_compression=True)
    data = prepare(read("a.mat"), scale="none")
    assert_array_equal(dense(data.X), X)
    assert_array_equal(data.y, Y)


def test_matlab_7_3():
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        for name, array in {"X": X.T, "y": Y[None, :] * 1.0}.items():  # MATLAB stores columns first
            file.create_dataset(name, data=array).attrs["MATLAB_class"] = np.bytes_("double")
    with open("a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    data = prepare(read("a.mat"), scale="none")
    assert (data.X.tolist(), data.y.tolist()) == (X.tolist(), Y.tolist())


@pytest.mark.parametrize("variables", [{"A": X, "B": X, "y": Y}, {"X": X, "u": Y, "v": Y}, {"note": "text"}])
def test_unclear_matlab_variables(variables):
    savemat("a.mat", variables)
    with pytest.raises(InputError, match="Save them as X and y"):
        read("a.mat")


def test_dense_and_sparse_arrays_serve_each_others_models():
    S = sparse.csr_matrix(X)
    np.savez("sparse.npz", data=S.data, indices=S.indices, indptr=S.indptr, shape=S.shape, y=Y)
    np.savez("dense.npz", X=X, y=Y)
    for train, test in ("sparse.npz", "dense.npz"), ("dense.npz", "sparse.npz"):
        assert_array_equal(dense(prepare(read(train), scale="none").recipe.apply(read(test)).X), X)


def test_parquet_gives_what_csv_gives():
    frame = pd.DataFrame(
        {
            "whole": pd.array([1, None, 3, 4], "Int32"),
            "price": [Decimal("1.5"), Decimal("2.25"), None, Decimal(4)],
            "flag": [True, False, None, True],
            "day": [date(2024, 1, day) for day in (1, 5, 2, 9)],
            "moment": pd.to_datetime(["2024-01-01 12:00", None, "2024-03-01 06:00", "2024-01-01 00:00"], utc=True),
            "town": ["Ås", None, "", "Bø"],
            "y": pd.Categorical(["b", "a", "b", "a"]),
        },
        index=[7, 2, 9, 4],
    )
    frame.to_parquet("a.parquet")
    frame.to_csv("a.csv", index=False)
    ours, reference = prepare(read("a.parquet")), prepare(read("a.csv"))
    assert ours.recipe == reference.recipe
    assert_array_equal(ours.X, reference.X)
    frame.set_index("whole").to_parquet("a.parquet")
    assert prepare(read("a.parquet")).recipe == reference.recipe
    frame.assign(vector=[[1, 2]] * 4).to_parquet("a.parquet")
    with pytest.raises(InputError, match="lists or records in 'vector'"):
        read("a.parquet")


@pytest.mark.parametrize("scale", ["none", "standard", "range"])
def test_sparse_preprocessing_costs_nothing_by_width(scale):
    def text(step):
        return "".join(f"{i % 2} {(1 + i % 7) * step}:{i + 1} {(10 + i % 11) * step}:2\n" for i in range(30))

    narrow = prepare(written("narrow", text(1)), scale=scale)
    tracemalloc.start()
    wide = prepare(written("wide", text(10**8)), scale=scale)
    stored = json.dumps(wide.recipe.to_dict())
    new = Recipe.from_dict(json.loads(stored)).apply(written("new", text(10**8) + "1 5:1 2100000000:1"))
    in_memory, _ = transform(wide.recipe, wide.raw), wide.fold(np.arange(20), np.arange(20, 30))
    names, peak = wide.recipe.encoding.feature_names(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6 and len(stored) < 2000 and (len(names), names[-1]) == (2 * 10**9, "2000000000")
    for each in wide.X, new.X[:30], in_memory:
        assert_allclose(each.data, narrow.X.data)
    assert new.X[30].nnz == (2 if scale == "none" else 0)

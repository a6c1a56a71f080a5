import bz2
import gzip
import lzma
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svmqp.io import builtin, delimited
from svmqp.io.prepare import prepare
from svmqp.io.read import read
from svmqp.io.table import ReadOptions
from svmqp.support.errors import InputError

HEADER = "size,weight,label\n"
BODY = "1.5,-20,+1\n0.25,1300,-1\n3.5,40,+1\n4.75,7,-1\n"
CLEAN = HEADER + BODY
X = [[1.5, -20], [0.25, 1300], [3.5, 40], [4.75, 7]]


@pytest.fixture
def load(tmp_path):
    def load(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, ReadOptions(**options))

    return load


@pytest.fixture(params=["csv", "pandas"])
def either_parser(request, monkeypatch):
    if request.param == "pandas":
        monkeypatch.setattr(delimited, "_PANDAS_FROM", 0)
        monkeypatch.setattr(delimited, "_FEW", 2)


FORMS = {
    "clean": lambda t: t,
    "tabs": lambda t: t.replace(",", "\t"),
    "bars": lambda t: t.replace(",", "|"),
    "spaces": lambda t: t.replace(",", "  \t "),
    "padded": lambda t: t.replace(",", " , "),
    "decimal comma": lambda t: t.replace(",", ";").replace(".", ","),
    "spaces and decimal comma": lambda t: t.replace(",", " ").replace(".", ","),
    "quoted decimal comma": lambda t: '"' + t.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    "quoted": lambda t: '"' + t.replace(",", '","').replace("\n", '"\n"')[:-1],
    "thousands": lambda t: t.replace("1300", '"1,300"'),
    "european thousands": lambda t: t.replace(",", ";").replace(".", ",").replace("1300", "1.300"),
    "typeset minus": lambda t: t.replace("-20", "−20"),
    "bom and crlf": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "empty rows": lambda t: "\n" + t.replace("\n", "\n\n,,\n  \n", 2),
    "trailing separator": lambda t: t.replace("\n", ",\n"),
    "title": lambda t: "Results of 2024\n\n" + t,
    "padded title": lambda t: "Results,,\n,,\n" + t,
    "excel hint": lambda t: "sep=;\n" + t.replace(",", ";"),
}


@pytest.mark.parametrize("header", [HEADER, ""], ids=["header", "bare"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(load, either_parser, form, header):
    data = prepare(load(FORMS[form](header + BODY * 60)), scale="none")
    assert_array_equal(data.X, X * 60)
    assert_array_equal(data.y, [1, -1] * 120)
    assert data.recipe.target.labels == ("-1", "+1")
    assert data.recipe.target.name == ("label" if header else "column 3")


@pytest.mark.parametrize(
    "top, names",
    [
        ("Exported,2024-01-05\nRows,4\n" + HEADER, ["size", "weight", "label"]),
        ("Measures,,Outcome\n" + HEADER, ["size", "weight", "label"]),
        (HEADER + "cm,g,\n", ["size", "weight", "label"]),
        ("2019,2020,label\n", ["2019", "2020", "label"]),
        ("0,1,2\n", ["0", "1", "2"]),
        ("a,a,b\n", ["a", "a (2)", "b"]),
    ],
)
def test_headers(load, top, names):
    table = load(top + BODY)
    assert [column.name for column in table.columns] == names
    assert_array_equal(prepare(table, scale="none").X, X)


def test_a_table_of_words_has_a_header_only_if_its_first_row_never_recurs(load):
    body = "red,yes\nblue,no\nred,no\n"
    assert len(load(body).lines) == len(load("colour,ok\n" + body).lines) == 3


def test_line_numbers_survive_empty_rows_and_breaks_in_cells(load, either_parser):
    table = load('a,b\n\n1,"two\nlines"\n' + "2,x\n" * 300)
    assert table.lines[:3].tolist() == [3, 5, 6]
    assert table.columns[1].word(0) == "two lines"


@pytest.mark.parametrize(
    "last, message",
    [
        ("1.5,+1", "line 242 has 2 cells"),
        ("1,5,2,+1", "line 242 has 4 cells"),
        ('1.5,"2,+1', "line 242 cannot be split"),
        ("1.5x,2,+1", "line 242: column 'size' has '1.5x'"),
        ("inf,2,+1", "line 242: column 'size' has 'inf'"),
        ('"1,5",2,+1', "line 242.*'1,5'.*--decimal"),
        ("1\0,2,+1", "line 242 holds a NUL"),
        ("Total,2,+1", "line 242.*Total"),
    ],
)
def test_a_bad_line_is_named(load, either_parser, last, message):
    with pytest.raises(InputError, match=message):
        prepare(load(HEADER + BODY * 60 + last))


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "no rows"),
        (HEADER, "no rows"),
        ("1.5x,2,1\n" + BODY, "line 1 could be a header or data"),
        ("a,b,y\n1,5,2,5,0\n3,5,4,5,1\n", "line 1 names 3 columns"),
        ("a;y\n1,234;x\n2,345;z\n", "line 2.*'1,234'.*--decimal"),
        (CLEAN.replace("size", "größe").encode("cp1252"), "--encoding"),
    ],
)
def test_unclear_files_are_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        prepare(load(content))


def test_options_settle_what_is_unclear(load):
    text = "a;y\n1,234;x\n2,345;z\n"
    assert load(text, decimal=",").columns[0].values.tolist() == [1.234, 2.345]
    assert load(text, decimal=".").columns[0].values.tolist() == [1234, 2345]
    assert load(CLEAN.encode("utf-16"), encoding="utf-16").columns[0].name == "size"
    assert load("7,3,5\n" + BODY, header=True).columns[0].name == "7"
    assert load("7,3,5\n" + BODY, skip=1).lines.tolist() == [2, 3, 4, 5]
    assert len(load(CLEAN.replace(",", ":"), separator=":").columns) == 3
    for bad in ({"encoding": "nope"}, {"separator": "::"}, {"decimal": "x"}, {"format": "x"}, {"skip": -1}):
        with pytest.raises(InputError, match=f"--{next(iter(bad))}"):
            load(CLEAN, **bad)


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.npz", "a.arff", "a.xls", "a.gz", "a.bz2", "a.xz", "a.mat", "a.parquet", "a.tar.gz"]
)
def test_damaged_and_foreign_files(load, name):
    with pytest.raises(InputError, match=name):
        load("junk", name)


@pytest.mark.parametrize("suffix, pack", [(".gz", gzip.compress), (".BZ2", bz2.compress), (".xz", lzma.compress)])
@pytest.mark.parametrize(
    "name, text",
    [
        ("a.csv", "\ufeffx,y\r\n1.5,1\r\n2.5,-1\r\n"),
        ("a.tsv", "1.5\t1\n2.5\t-1"),
        ("a", "1 1:1.5\n-1 1:2.5\n"),
        ("a.arff", "@attribute x real\n@attribute y {1,-1}\n@data\n1.5,1\n2.5,-1"),
    ],
)
def test_compressed_text(load, suffix, pack, name, text):
    data = prepare(load(pack(text.encode()), name + suffix), scale="none")
    assert (data.X @ [1]).tolist() == [1.5, 2.5] and data.y.tolist() == [1, -1]
    with pytest.raises(InputError, match="cannot be unpacked"):
        load(pack(text.encode())[:-9], name + suffix)


def test_a_compressed_file_past_the_limit(load, monkeypatch):
    monkeypatch.setattr("svmqp.io.read._MOST_UNPACKED", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        load(gzip.compress(BODY.encode() * 100), "a.gz")


@pytest.mark.parametrize(
    "written, meant",
    [
        (['"Hi" she said', '5" nail', '"'], None),
        (['"opens', "between", 'closes"'], None),
        (['"a ""b"""', '"c"'], ['a "b"', "c"]),
        (['"two\nlines"', '"a\tb"'], ["two lines", "a b"]),
    ],
)
def test_quote_marks_in_tab_separated_cells(load, either_parser, written, meant):
    table = load("size\ttext\ty\n" + "".join(f"1.5\t{cell}\t1\n" for cell in written * 100))
    assert [table.columns[1].word(row) for row in range(len(table.lines))] == (meant or written) * 100


def test_spaces_split_only_the_numbers_of_a_file_with_tabs(load):
    assert len(load("".join(f"room {i}\t2.5\ta\n" for i in range(9))).columns) == 3
    assert len(load("".join(f"7 {i}\t2.5\ta\n" for i in range(9))).columns) == 4


def test_missing_file_lists_the_built_in_names(tmp_path):
    with pytest.raises(InputError, match="breast-cancer"):
        read(tmp_path / "absent.csv")


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this workbook"])
    sheet = book.create_sheet("Data")
    for row in [["Title"], [], ["a", "b", "ok"], [1.234, "0,5", True], [2, "1,5", False]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    data = prepare(read(tmp_path / "a.xlsx"), scale="none")
    assert data.X.tolist() == [[1.234, 0.5], [2, 1.5]]
    assert (data.y.tolist(), data.lines.tolist()) == (["True", "False"], [4, 5])
    assert "Read sheet 'Data'" in data.notes[0]
    with pytest.raises(InputError, match="Sheet, Data"):
        read(tmp_path / "a.xlsx", ReadOptions(sheet="other"))


def test_npz(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, X=np.array([[200, 1], [100, 3]], dtype=np.uint8), y=np.array([b"b", b"a"]))
    data = prepare(read(path))
    assert (data.X.tolist(), data.y.tolist()) == ([[1, -1], [-1, 1]], ["b", "a"])
    np.savez(path, X=[[150, 2]])
    assert data.recipe.apply(read(path)).X.tolist() == [[0, 0]]
    for arrays in ({"X": X}, {"A": X}, {"X": X, "y": [1]}, {"X": np.array(X, dtype=object), "y": [1] * 4}):
        np.savez(path, **arrays)
        with pytest.raises(InputError):
            prepare(read(path))


def test_libsvm_test_files_line_up_with_training(load):
    data = prepare(load("# note\n+1 1:1 3:2\n-1\n-1 2:5 # why\n", "train"))
    assert data.X.toarray().tolist() == [[1, 0, 2], [0, 0, 0], [0, 5, 0]]
    assert (data.y.tolist(), data.lines.tolist()) == ([1, -1, -1], [2, 3, 4])
    assert data.recipe.apply(load("1 2:7\n", "a.t")).X.toarray().tolist() == [[0, 7, 0]]
    wide = data.recipe.apply(load("1 3:7 9:1\n", "a.t"))
    assert wide.X.toarray().tolist() == [[0, 0, 7, 1]] and "index 9" in wide.notes[0]
    with pytest.raises(InputError, match="from 0"):
        data.recipe.apply(load("1 0:7\n", "a.t"))
    zero_based = prepare(load("1 0:1 2:1\n-1 1:1\n", "train")).recipe
    assert zero_based.apply(load("1 1:7\n", "a.t")).X.toarray().tolist() == [[0, 7, 0]]


@pytest.mark.parametrize("bad", ["1 2:1 1:1", "1 1:nan", "cat 1:1", "1 1:0,5"])
def test_libsvm_errors_name_the_line(load, bad):
    with pytest.raises(InputError, match="line 4"):
        load(f"1 1:1\n\n-1 1:2\n{bad}\n1 1:3\n", "train")


@pytest.mark.parametrize("name", builtin.NAMES)
def test_built_in_sets(name):
    data = prepare(read(name))
    assert data.recipe.task == ("regression" if name in ("sine", "diabetes") else "classification")
    assert_array_equal(data.recipe.apply(read(name)).X, data.X)


def test_textbook_sets_are_not_scaled():
    xor, three = prepare(read("xor")), prepare(read("three-points"))
    assert_array_equal(xor.y, -xor.X.prod(axis=1))
    assert (three.X.tolist(), three.y.tolist()) == ([[3, 3], [4, 3], [1, 1]], [1, 1, -1])


def test_a_small_table_loads_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    code = (
        "import sys; from svmqp.io.read import read; from svmqp.io.prepare import prepare;"
        "prepare(read('a.csv')); assert not {'pandas', 'sklearn', 'scipy.io'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "name, shape, classes",
    [
        ("files/winequality-red.csv", (1599, 11), 6),
        ("files/penguins.csv", (344, 12), 3),
        ("files/sonar.csv", (208, 60), 2),
        ("files/ecoli.data", (336, 7), 8),
        ("files/diabetes.arff", (768, 8), 2),
        ("files/Concrete_Data.xlsx", (1030, 8), 0),
        ("files/watermelon3_0a.csv", (17, 2), 2),
        ("files/watermelon3_0_Ch.csv", (17, 19), 2),
        ("libsvm/heart_scale", (270, 13), 2),
        ("libsvm/a9a", (32561, 123), 2),
        ("libsvm/reuters-grain-tfidf", (1554, 12068), 2),
        ("npz/letter.npz", (20000, 16), 26),
        ("npz/abalone.npz", (4177, 10), 0),
    ],
)
def test_real_files(data_folder, name, shape, classes):
    data = prepare(read(data_folder / name))
    assert (data.X.shape, len(data.recipe.target.classes)) == (shape, classes)


def test_svmguide1_is_scaled_as_svm_scale_does(data_folder):
    train = prepare(read(data_folder / "libsvm/svmguide1"), scale="range")
    test = train.recipe.apply(read(data_folder / "libsvm/svmguide1.t"))
    low, high = train.raw.toarray().min(axis=0), train.raw.toarray().max(axis=0)
    for data in (train, test):
        assert_allclose(data.X.toarray(), -1 + 2 * (data.raw.toarray() - low) / (high - low), rtol=0, atol=0)


def test_only_a_workbook_has_sheets(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    for data in tmp_path / "a.csv", "moons":
        with pytest.raises(InputError, match="Leave out --sheet"):
            read(data, ReadOptions(sheet="Data"))

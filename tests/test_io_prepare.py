import json
from datetime import date, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist

from svmqp.io.prepare import prepare
from svmqp.io.read import read
from svmqp.io.recipe import Recipe
from svmqp.io.scaling import Scaling
from svmqp.support.errors import InputError

PETS = "kind,size,colour\ncat,1,red\ndog,NA,blue\n,9,red\ndog,5,\n"


@pytest.fixture
def table(tmp_path):
    def table(text=None, **columns):
        rows = [columns, *zip(*columns.values())]
        text = text or "\n".join(",".join(map(str, row)) for row in rows)
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return read(tmp_path / "data.csv")

    return table


def says(data, words):
    return any(words in note for note in data.notes)


@pytest.mark.parametrize("target", ["kind", "Kind", 1, "1", -3])
def test_gaps_are_filled_and_reported(table, target):
    data = prepare(table(PETS), target=target, scale="none")
    assert data.recipe.encoding.feature_names() == ["size", "colour=blue", "colour=red"]
    assert data.X.tolist() == [[1, 0, 1], [3, 1, 0], [5, 0, 0]]
    assert (data.y.tolist(), data.rows.tolist()) == (["cat", "dog", "dog"], [0, 1, 3])
    for words in ("1 row with no target: line 4", "size (1); line 3", "colour (1); line 5", "colour (2)"):
        assert says(data, words)


def test_gaps_can_be_dropped_or_refused(table):
    assert prepare(table(PETS + "dog,2,red"), target=1, missing="drop").lines.tolist() == [2, 6]
    with pytest.raises(InputError, match="line 4: column 'kind' has no value"):
        prepare(table(PETS), target=1, missing="error")


@pytest.mark.parametrize(
    "y, task",
    [
        (["a", "b", "c", "a"], "classification"),
        ([1, 2, 3, 1], "classification"),
        (list(range(26)) * 3, "classification"),
        ([0.5, 1, 2, 1], "regression"),
        ([*range(26), *[10] * 200], "regression"),
    ],
)
def test_task(table, y, task):
    data = prepare(table(x=[0.5] * len(y), y=y))
    assert data.recipe.task == task and says(data, f"Task: {task}")


def test_task_can_be_stated(table):
    source = table(x=[1, 5, 2, 8], y=[1, 2, 3, 1])
    assert prepare(source, task="regression").recipe.task == "regression"
    assert prepare(source, task="one-class").X.shape == (4, 2)
    data = prepare(source, task="one-class", target="y")
    assert data.y is None and data.recipe.apply(source).X.shape == (4, 1)
    assert prepare(read("iris"), task="one-class").X.shape == (150, 4)


@pytest.mark.parametrize(
    "options",
    [{"target": "nope"}, {"target": 0}, {"task": "regression"}, {"scale": "x"}, {"ignore": [1, 2]}, {"ignore": [3]}],
)
def test_bad_options(table, options):
    with pytest.raises(InputError):
        prepare(table(PETS), **options)


def test_a_constant_target_is_refused(table):
    with pytest.raises(InputError, match="'y' is '7' in every row"):
        prepare(table(x=[1, 5], y=[7, 7]))


def test_labels_sort_by_value_and_keep_their_spelling(table):
    data = prepare(table(x=[1, 5, 2, 8], y=["10", "09", "+1", "1.0"]))
    assert data.y.tolist() == [10, 9, 1, 1]
    assert data.recipe.target.spell(np.array([1, 9, 10])) == ["+1", "09", "10"]


def test_ids_are_left_out_or_flagged(table):
    spread = [7, 3, 90, 12, 55, 21, 34, 68]
    source = table(n=range(8), name=list("abcdefgh"), user_id=spread, z=sorted(spread), y="ab" * 4)
    data = prepare(source)
    assert data.recipe.encoding.feature_names() == ["z"]
    assert all(says(data, words) for words in ("'n' as an id", "'name' as an id", "may be ids: z"))
    assert prepare(source, keep=["n", "name"]).X.shape == (8, 10)


@pytest.mark.parametrize(
    "name, first, y, is_id",
    [
        ("year", 1950, "aaaaabbbbb", False),
        ("Jahr", 1950, "aaaaabbbbb", False),
        ("age", 18, "ababababab", False),
        ("day", 1, "aaaaabbbbb", False),
        ("t", 0, range(10), False),
        ("floor", 1, "abbaababba", False),
        ("Nummer", 1, "aaaaabbbbb", True),  # it would give the sorted classes away
        ("Nummer", 0, range(10), True),
        ("customer", 5001, "ababababab", True),
        ("PassengerId", 892, "ababababab", True),
        ("", 100, "ababababab", True),
    ],
)
def test_a_counting_column_is_an_id_or_a_measure(table, name, first, y, is_id):
    data = prepare(table(**{name: range(first, first + 10), "z": np.sin(range(10)), "y": y}))
    assert data.X.shape[1] == (1 if is_id else 2)


@pytest.mark.parametrize("first, features", [(1, 1), (1950, 2)])
def test_a_counting_column_without_a_header(table, first, features):
    text = "\n".join(f"{first + i},{i % 3}.5,{'ab'[i % 2]}" for i in range(10))
    assert prepare(table(text)).X.shape[1] == features


DAYS = [date(2023, 12, 27) + timedelta(2 * i) for i in range(10)]
SINCE_1970 = [(day - date(1970, 1, 1)).days for day in DAYS]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%y", '"%B %d, %Y"', "%Y-%m-%d 00:00:00"]
)
def test_dates_are_numbers(table, form):
    data = prepare(table(when=[day.strftime(form) for day in DAYS], z=[1.5] * 10, y="ab" * 5), scale="none")
    assert data.X[:, 0].tolist() == SINCE_1970
    recipe = Recipe.from_dict(json.loads(json.dumps(data.recipe.to_dict())))
    for word in DAYS[3].strftime(form), "2024-01-02":  # by itself, 02/01/2024 would be unclear
        assert recipe.apply(table(f"when,z\n{word},1.5")).X[0, 0] == SINCE_1970[3]


@pytest.mark.parametrize(
    "words, days",
    [
        (["1970-01", "Feb 1970"], [0, 31]),
        (["1970Q2", "Q1 1971"], [90, 365]),
        (["1970-W02", "1970-W03"], [4, 11]),
        (["06:00", "6:00:00 PM"], [0.25, 0.75]),
    ],
)
def test_months_quarters_weeks_and_times_are_numbers(table, words, days):
    assert prepare(table(when=words * 2, y="ab" * 2), scale="none").X.ravel().tolist() == days * 2


def test_unclear_and_false_dates(table):
    firsts = table(when=[f"01/{month:02}/2024" for month in range(1, 11)], y="ab" * 5)
    with pytest.raises(InputError, match="line 2.*'01/01/2024'.*day or the month"):
        prepare(firsts)
    assert prepare(firsts, categorical=["when"]).X.shape == (10, 10)
    assert prepare(table(born=["31/12/69", "01/01/00"], y="ab"), scale="none").X.tolist() == [[-1], [10957]]
    with pytest.raises(InputError, match="line 11.*'2024-02-30', not a date"):
        prepare(table(when=[*DAYS[:9], "2024-02-30"], y="ab" * 5))
    assert (
        prepare(table(version=["1.2.10", "1.3.11"] * 5, code=["40-47-84", "20-00-01"] * 5, y="ab" * 5)).X.shape[1] == 4
    )


def test_numbers_mixed_with_words(table):
    assert prepare(table(a=["0", "1", "3+", "3+", "1"], y="ababa")).X.shape == (5, 3)
    assert prepare(table(a=["$1.5", "-", "50%"], y="aba"), scale="none").X.ravel().tolist() == [1.5, 1, 0.5]
    with pytest.raises(InputError, match="'0 kg'"):
        prepare(table(a=[f"{i % 12} kg" for i in range(24)], y="ab" * 12))
    assert says(prepare(table(a=["Red", "red", "Red"], y="aba")), "'Red' and 'red'")


def test_many_categories_stay_sparse(table):
    data = prepare(table(x=[1.5, 3.5] * 1000, town=[f"t{i // 2}" for i in range(2000)], y="ab" * 1000))
    assert (data.X.shape, data.X.nnz) == ((2000, 1001), 4000)
    assert data.X[:2, :2].toarray().tolist() == [[-1, 1], [1, 1]]


def test_new_data_is_matched_by_name_or_position(table):
    learned = prepare(table(PETS), target="kind", scale="range").recipe
    recipe = Recipe.from_dict(json.loads(json.dumps(learned.to_dict(), allow_nan=False)))
    assert recipe == learned
    new = recipe.apply(table("Colour,extra,size\nred,0,5\ngreen,0,\nblue,0,7\n"))
    assert new.X.tolist() == [[1, 0, 1], [0, 0, 0], [2, 1, 0]]
    assert new.y is None and says(new, "'green'; line 3") and says(new, "extra")
    for text in ("cat,5,red\n,1,red\n", "5,red\n1,red\n"):
        assert recipe.apply(table(text)).X.tolist() == [[1, 0, 1], [-1, 0, 1]]
    assert recipe.apply(table("cat,5,red\n,1,red\n")).labelled.tolist() == [True, False]
    for text, message in [("colour,z\nred,1\n", "lacks 'size'"), ("1,2,3,4\n1,2,3,4\n", "4 columns")]:
        with pytest.raises(InputError, match=message):
            recipe.apply(table(text))
    with pytest.raises(InputError, match="damaged"):
        Recipe.from_dict({})


@pytest.mark.parametrize("row", ["5,red", "cat,5,red", "kind,size,colour\ncat,5,red", "size,colour\n5,red"])
def test_one_new_row(table, row):
    recipe = prepare(table(PETS), target="kind", scale="none").recipe
    assert recipe.apply(table(row)).X.tolist() == [[5, 0, 1]]


def test_a_fold_learns_nothing_from_held_out_rows(table):
    columns = {"a": [1, 3, "", 1000], "b": ["p", "q", "p", "r"], "y": "abab"}
    train, test = prepare(table(**columns)).fold(np.arange(3), np.array([3]))
    alone = prepare(table(**{name: column[:3] for name, column in columns.items()}))
    assert_array_equal(train[:, :3], alone.X)
    assert_allclose(test, [[998 / np.sqrt(2 / 3), 0, 0, 0]])


@pytest.mark.parametrize("method", ["standard", "range"])
def test_scaling_can_be_undone(method):
    for X in np.array([[1.0, 7], [5, 7], [2, 7]]), sparse.csr_matrix(np.diag([0.0, 1, 2, 3, 4])):
        scaling = Scaling.learn(X, method, X.shape[1], fill=False)
        origin, spread = scaling.inverse()
        scaled, raw = (sparse.csr_matrix(each).toarray() for each in (scaling.apply(X), X))
        assert_allclose(scaled * list(spread) + (origin or 0), raw)


@pytest.mark.parametrize("method", ["standard", "range"])
def test_constant_columns_have_no_effect(method):
    scaling = Scaling.learn(np.array([[0.1], [0.1], [np.nan], [0.1]]), method, 1)
    assert scaling.apply(np.array([[0.1], [7.0]])).tolist() == [[0], [0]]


@pytest.mark.parametrize("method", ["standard", "range"])
def test_sparse_scaling_keeps_zeros_and_distances(method):
    X = sparse.random(30, 20, density=0.1, format="csr", random_state=0)
    scaled = Scaling.learn(X, method, 20, fill=False).apply(X)
    assert scaled.nnz == X.nnz
    assert_allclose(pdist(scaled.toarray()), pdist(Scaling.learn(X.toarray(), method, 20).apply(X.toarray())))

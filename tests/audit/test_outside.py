"""Models as other libraries fit and save them, and tables as other libraries hold them."""

import pickle

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from dataworth import InputError, influence
from dataworth.audit.repair import repair
from dataworth.models.fitted import load_model
from dataworth.models.outside.files import runs_code

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
NUMBERS, SHUFFLED = ["net pay", "age"], ["branch", "age", "job", "net pay"]


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "net pay": rng.normal(size=300).round(2),
            "job": pd.Categorical(rng.choice(list("zyxw"), 300), list("zyxw")),
            "age": rng.integers(20, 26, 300),
            "branch": pd.Categorical(rng.choice([10, 20, 70], 300)),
        }
    )
    score = X["net pay"] + 2 * X.job.isin(["z", "x"]) - 2 * (X.branch == 20) + (X.age - 23) / 2
    score = (score + rng.normal(size=300)).to_numpy()
    return X, {"two": (score > 0) * 1, "three": np.digitize(score, [-1, 1]), "amount": score}


def as_read(X):
    """As a file gives them back: no categories, and the columns in another order."""
    return X.astype({"job": "str", "branch": "int64"})[SHUFFLED]


def fit(library, task, X, y):
    kind = "Regressor" if task == "amount" else "Classifier"
    settings = {
        "xgboost": {"n_estimators": 5, "max_depth": 3, "enable_categorical": True, "n_jobs": 1},
        "lightgbm": {
            "n_estimators": 5,
            "learning_rate": 0.4,
            "min_data_per_group": 5,
            "verbose": -1,
            "n_jobs": 1,
        },
        "catboost": {
            "iterations": 6,
            "depth": 3,
            "verbose": 0,
            "thread_count": 1,
            "allow_writing_files": False,
        },
    }[library]
    if library == "catboost" and isinstance(X, pd.DataFrame):
        settings["cat_features"] = [name for name in X if X[name].dtype == "category"] or None
    prefix = {"xgboost": "XGB", "lightgbm": "LGBM", "catboost": "CatBoost"}[library]
    return getattr(pytest.importorskip(library), prefix + kind)(**settings).fit(X, y)


def explained(model, X, task="two", **options):
    favourable = "high" if task == "amount" else 1
    return influence(model, X[:12], rows=X[12:18], **{"favourable": favourable} | options)


def assert_alike(found, expected):
    assert expected.values.abs().max().max() > 0.02
    np.testing.assert_allclose(found.values[expected.values.columns], expected.values, atol=1e-5)


def saved_forms(library, model, folder):
    joblib.dump(model, folder / "model.joblib", compress=3)
    if library == "xgboost":
        model.save_model(folder / "a.json")
        model.get_booster().save_model(folder / "b.ubj")
        return [model, model.get_booster(), *folder.iterdir()]
    if library == "lightgbm":
        model.booster_.save_model(folder / "a.txt")
        (folder / "b.pkl").write_bytes(pickle.dumps(model.booster_))
        return [model, model.booster_, *map(str, folder.iterdir())]
    model.save_model(folder / "a.cbm")
    return [model, *folder.iterdir()]


@pytest.mark.parametrize("task", ["two", "three", "amount"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_every_form_of_a_boosted_model_takes_its_columns_by_name(loans, library, task, tmp_path):
    X, labels = loans
    model = fit(library, task, X, labels[task])
    expected = explained(lambda rows: np.ravel(model.predict(rows)), X, task)
    for form in saved_forms(library, model, tmp_path):
        found = explained(form, as_read(X), task)
        assert list(found.values) == SHUFFLED and found.method == "trees", form
        assert_alike(found, expected)


@pytest.mark.parametrize("task", ["two", "three", "amount"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_polars_arrow_and_arrays(loans, library, task):
    polars, (X, labels) = pytest.importorskip("polars"), loans
    model = fit(library, task, X, labels[task])
    expected = explained(model, X, task)
    for table in (polars.from_pandas(as_read(X)), pa.table(as_read(X))):
        assert_alike(explained(model, table, task), expected)
    numbers = X[NUMBERS].to_numpy()
    model = fit(library, task, numbers, labels[task])
    expected = explained(lambda rows: np.ravel(model.predict(rows)), numbers, task)
    assert_alike(explained(model, numbers, task), expected)


def test_a_function_gets_the_kind_of_table_that_it_was_written_for(loans):
    polars, X = pytest.importorskip("polars"), as_read(loans[0])
    expected = explained(lambda rows: (rows.age > 22) & (rows.job != "z"), X)
    approve = (polars.col("age") > 22) & (polars.col("job") != "z")
    assert_alike(explained(lambda rows: rows.select(approve), polars.from_pandas(X)), expected)
    older = polars.Series(X.age > 22)
    found = influence(
        lambda rows: rows["age"],
        polars.from_pandas(X),
        quantity="group",
        group=older,
        favourable="high",
    )
    assert found.values.age.item() == pytest.approx(
        X.age[X.age > 22].mean() - X.age.mean(), abs=0.03
    )


def test_catboost_inside_a_wrapper_and_with_labels_that_are_true_and_false(loans):
    X, y = loans[0][NUMBERS], loans[1]["two"] > 0
    model = fit("catboost", "two", X, y)
    for each in (model, CalibratedClassifierCV(type(model)(**model.get_params()), cv=2).fit(X, y)):
        expected = explained(lambda rows, each=each: each.predict_proba(rows), X)
        assert_alike(explained(each, X[NUMBERS[::-1]]), expected)


def test_a_calibrated_booster_gets_its_categories(loans):
    X, y = loans[0], loans[1]["two"]
    model = CalibratedClassifierCV(fit("lightgbm", "two", X, y), cv=2).fit(X, y)
    assert_alike(explained(model, as_read(X)), explained(lambda rows: model.predict(rows), X))


def test_a_repaired_booster_takes_the_table_as_it_is_read(loans):
    X, y = loans[0], loans[1]["two"]
    model = fit("lightgbm", "two", X, y)
    repaired = repair(model.booster_, as_read(X), "age")
    held = X.assign(age=repaired.reference["age"])
    np.testing.assert_array_equal(repaired.predict(as_read(X)), model.predict(held))
    assert not explained(repaired, as_read(X)).values.age.any()


@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_with_an_input_for_each_column(loans, zipmap, tmp_path):
    skl2onnx, X = pytest.importorskip("skl2onnx"), as_read(loans[0])
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), ("passthrough", ["net_pay"]))
    X, y = X[["job", "net pay"]], np.array(["no", "yes"])[loans[1]["two"]]
    named = X.set_axis(["job", "net_pay"], axis=1).astype({"job": object, "net_pay": "float32"})
    model = make_pipeline(encoder, LogisticRegression()).fit(named, y)
    graph = skl2onnx.to_onnx(model, named[:1], options={"zipmap": zipmap})
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    for options in ({}, {"threshold": 0.7}):
        expected = explained(model, named, favourable="yes", **options)
        for form in (graph, tmp_path / "model.onnx"):
            found = explained(form, X[["net pay", "job"]], favourable="yes", **options)
            np.testing.assert_allclose(found.values.iloc[:, ::-1], expected.values, atol=1e-12)
    assert not runs_code(tmp_path / "model.onnx")


def test_onnx_of_one_matrix_is_named_by_the_user(loans):
    skl2onnx, X = pytest.importorskip("skl2onnx"), loans[0][NUMBERS]
    model = LinearRegression().fit(X.to_numpy(), loans[1]["amount"])
    graph = skl2onnx.to_onnx(model, X[:1].to_numpy(np.float32))
    expected = explained(model, X, "amount")
    assert_alike(explained(graph, X, "amount"), expected)
    assert_alike(explained(load_model(graph, NUMBERS), X[NUMBERS[::-1]], "amount"), expected)


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/unused.db")
    return pytest.importorskip("mlflow")


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_a_threshold_applies_to_the_probabilities_of_a_logged_model(
    loans, library, mlflow, tmp_path
):
    X, y = loans[0], loans[1]["two"]
    model = fit(library, "two", X, y)
    getattr(mlflow, library).save_model(model, tmp_path / "model", pip_requirements=[])
    expected = explained(lambda rows: model.predict_proba(rows)[:, 1] >= 0.3, X)
    assert not expected.values.equals(explained(model, X).values)
    assert_alike(explained(tmp_path / "model", as_read(X), threshold=0.3), expected)
    loaded = mlflow.pyfunc.load_model(tmp_path / "model")
    assert_alike(explained(loaded, as_read(X), threshold=0.3), expected)


def test_a_signature_gets_the_types_that_it_declares(loans, mlflow, tmp_path):
    def decide(rows):
        return (rows.age + rows["net pay"] > 22) & (rows.branch != "20") & (rows.job != "y")

    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return decide(model_input)

    X = loans[0]
    declared = X.astype({"net pay": "float32", "job": "str", "age": "int32", "branch": "str"})
    signature = mlflow.models.infer_signature(declared)
    mlflow.pyfunc.save_model(
        tmp_path / "rule", python_model=Rule(), signature=signature, pip_requirements=[]
    )
    assert_alike(explained(tmp_path / "rule", X[SHUFFLED]), explained(decide, declared))
    with pytest.raises(InputError, match="'age' as int32, which cannot hold"):
        explained(tmp_path / "rule", X.assign(age=X.age + 0.5))

    codes = declared[["branch", "job"]]
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    mlflow.sklearn.save_model(
        model.fit(codes, loans[1]["two"]),
        tmp_path / "codes",
        signature=mlflow.models.infer_signature(codes),
        serialization_format="cloudpickle",
        pip_requirements=[],
    )
    found = explained(tmp_path / "codes", as_read(X)[["job", "branch"]])
    assert found.method == "linear"
    assert_alike(found, explained(model, codes))


def test_a_model_of_text_gets_its_one_column_bare():
    texts = pd.DataFrame({"review": ["good item", "late box", "fine box"] * 4})
    model = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(texts.review, [1, 0, 1] * 4)
    assert influence(model, texts, rows=texts[:1]).values.review.item() == pytest.approx(1 / 3)


@pytest.mark.parametrize("measure", ["shapley", "unary"])
def test_a_model_that_decides_at_random_is_sampled(measure):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((60, 3)), columns=["chance", "age", "noise"])

    def decide(rows):
        return rng.random(len(rows)) < rows.chance

    found = influence(decide, X, rows=X[:40], measure=measure, precision=0.02)
    assert not found.exact and "at random" in found.notes[1]
    errors = found.values - X[:40].assign(chance=X.chance - X.chance.mean(), age=0, noise=0)
    assert 0.88 < (errors.abs() <= 1.96 * found.stderr).mean(axis=None) < 1
    with pytest.raises(InputError, match="decides at random"):
        influence(decide, X, rows=X[:1], precision=0)


def test_no_other_librarys_error_comes_through(loans, tmp_path):
    X, y = loans[0], loans[1]["two"]
    models = {name: fit(name, "two", X, y) for name in ("xgboost", "lightgbm", "catboost")}
    text = models["lightgbm"].booster_.model_to_string()
    files = {"cut.txt": text[:900].encode(), "cut.cbm": b"CBM1", "cut.pkl": pickle.dumps(X)[:50]}
    files |= {"cut.json": b'{"learner": {', "cut.onnx": b"\x08\x07junk", "table.csv": b"a,b\n1,2"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    def only_real_rows(rows):
        if (rows.age - rows.twin).any():
            raise OSError("no such person")
        return rows.age > 22

    cases = [(tmp_path / name, X, "cannot be read as|is no model") for name in files] + [
        (tmp_path / "absent.json", X, "or model file is at"),
        (fit("xgboost", "two", X, np.c_[y, 1 - y]).get_booster(), X, "several targets"),
        (xgboost.XGBClassifier(), X, "not fitted"),
        (lightgbm.LGBMClassifier(), X, "not fitted"),
        (type(models["catboost"])(), X, "not fitted"),
        (models["xgboost"], X.assign(job="new"), "'new' in 'job'"),
        (models["catboost"], X.assign(job=X.job.where(X.age > 22)), "missing category"),
        (models["lightgbm"], X.assign(age="old"), "categorical columns"),
        (models["catboost"], X.assign(age="old"), "'age' as a number"),
        (models["lightgbm"].booster_, X.drop(columns="age"), "lacks 'age'"),
        (only_real_rows, X.assign(twin=X.age), "mixes two people.*no such person"),
    ]
    for model, table, message in cases:
        with pytest.raises(InputError, match=message):
            explained(model, table)
    assert (
        runs_code(tmp_path / "cut.pkl")
        and runs_code(tmp_path)
        and not runs_code(tmp_path / "cut.cbm")
    )


def test_a_repaired_torch_module_of_the_first_release_still_loads():
    torch, X = pytest.importorskip("torch"), pd.DataFrame({"a": [1.0, 2, 3], "b": [0.0, 1, 5]})
    repaired = repair(torch.nn.Linear(2, 1), X, "b")
    stored = pickle.dumps(repaired, protocol=2)
    for now, then in [(b"models.repaired", b"audit.repair"), (b"models.fitted", b"audit.models")]:
        assert now in stored
        stored = stored.replace(now, then)
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), repaired.predict(X))

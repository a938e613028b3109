from dataclasses import replace
from decimal import Decimal
from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.gaming import pay
from dataworth.base.errors import InputError
from dataworth.embedding.column import Embedding
from dataworth.embedding.model import EmbeddingModel
from dataworth.market.describing import describe
from dataworth.market.identity import deciding_settings, payout_id
from dataworth.pipeline.context import Run
from dataworth.pipeline.manifest import check_same_revisions, write_manifest
from dataworth.settings.loading import load_settings
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.dataset import load_dataset

JOB = {"data.target": "label", "data.provider": "provider", "payout.budget": 10_000}


@pytest.fixture(scope="module")
def few(measurements):
    rows, valid = (
        measurements(n, seed).assign(
            age=np.arange(n, dtype="int32") % 7, kind=["a", "b"] * (n // 2)
        )
        for n, seed in [(8, 3), (40, 1)]
    )
    return rows.round(4), valid.round(4).drop(columns="provider")


def id_of(few, **options):
    return pay(*few, **{"method": "exact"} | options).id


@pytest.mark.parametrize(
    "spelling",
    [
        {"seed": np.int64(0), "precision": 0.1, "beta": [4.0, 1], "max_fits": None},
        {"metric": "roc_auc", "task": "classification", "n_jobs": 1},
        {"budget": Decimal("10000.00"), "tolerance": 0.01, "near_copies": True},
    ],
)
def test_one_job_has_one_id_however_it_is_spelled(few, spelling):
    assert id_of(few, **spelling) == id_of(few)


def test_other_jobs_have_other_ids(few):
    changes = [{}, {"seed": 1}, {"metric": "accuracy"}, {"budget": 1}, {"model": "naive_bayes"}]
    assert len({id_of(few, **change) for change in changes}) == len(changes)


@pytest.mark.parametrize("with_ids", [False, True])
def test_the_library_and_the_pipeline_give_one_id(few, tmp_path, with_ids):
    rows, valid = (frame.rename_axis("id" if with_ids else None) for frame in few)
    job = JOB | {"valuation.methods": ["exact"], "data.id": "id" if with_ids else None}
    for name, frame in {"train": rows, "valid": valid}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=with_ids)
        job[f"data.{name}"] = tmp_path / f"{name}.csv"
    settings = load_settings(None, job)
    dataset = load_dataset(settings.data, 0)
    in_pipeline = payout_id(dataset.sha256, deciding_settings(settings, dataset))
    assert id_of((rows.iloc[::-1, ::-1], valid)) == in_pipeline


def test_a_setting_that_is_added_later_counts_only_once_it_is_set(honest):
    class Later(PayoutSettings):
        fee: float = 0.5

    settings = load_settings(None, JOB | {"data.train": "rows.csv"})
    deciding = partial(deciding_settings, dataset=honest.credits.dataset)
    unset, changed = (
        deciding(settings.model_copy(update={"payout": Later(budget=10_000, **given)}))
        for given in ({}, {"fee": 0.1})
    )
    assert unset == deciding(settings)
    assert changed == unset | {"payout.fee": 0.1}


def test_another_revision_of_a_hub_model_is_another_payout_but_never_unasked(honest, tmp_path):
    def run(name, revision):
        job = {"data.train": "rows.csv", "data.embed": {"Kind": name}, "output.folder": tmp_path}
        embeddings = {"kind": Embedding(EmbeddingModel("a/b", revision, local=False))}
        dataset = replace(honest.credits.dataset, embeddings=embeddings)
        return Run(load_settings(None, JOB | job), dataset)

    first, pinned, other = (
        replace(honest, deciding=deciding_settings(one.settings, one.dataset))
        for one in (run("a/b", "01d"), run("a/b@01d", "01d"), run("a/b@4e4", "4e4"))
    )
    assert first.id == pinned.id != other.id
    write_manifest(first, None, tmp_path)
    for asked in (run("a/b", "01d"), run("a/b@4e4", "4e4")):
        check_same_revisions(asked)
    with pytest.raises(InputError, match="name a/b@01d to repeat that payout"):
        check_same_revisions(run("a/b", "4e4"))


def scorer_at(cut):
    return lambda model, X, y: np.mean((model.predict_proba(X)[:, 1] > cut) == y)


def test_models_and_metrics_are_told_apart_by_what_they_do():
    def things():
        long = [{label: 1 + (label == last) for label in range(500)} for last in (250, 251)]
        return [
            *map(scorer_at, (0.3, 0.5)),
            lambda model, X, y: model.score(X, y),
            lambda model, X, y: -model.score(X, y),
            *(make_scorer(fbeta_score, beta=beta) for beta in (1, 2)),
            *(LogisticRegression(class_weight=weights) for weights in long),
            *(make_pipeline(FunctionTransformer(f), LogisticRegression()) for f in (np.sin, abs)),
            *(RandomForestClassifier(random_state=state) for state in (None, 1)),
        ]

    first, again = ([str(describe(thing, seed=0)) for thing in things()] for _ in range(2))
    assert first == again
    assert len(set(first)) == len(first)
    spelled_out = RandomForestClassifier(100, random_state=0, n_jobs=2)
    assert describe(spelled_out, 0) == describe(RandomForestClassifier(), 0)

"""Subclasses and metadata routing, as scikit-learn's own estimators have them."""

import pickle
from typing import ClassVar

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from gradfold import BoostedClassifier, BoostedRanker, BoostedRegressor, NetClassifier, NetRegressor

X = np.random.default_rng(0).random((200, 3))
Y = (X[:, 0] + X[:, 1] > 1).astype(int)
WEIGHTS = 9 * X[:, 2]


class Scaled(BoostedRegressor):
    def __init__(self, scale=1, helper=None, **options):
        super().__init__(**options)
        self.scale, self.helper = scale, helper

    def predict(self, X):
        return self.scale * super().predict(X)


class Mixin:
    pass


class Shifted(Mixin, Scaled, BaseEstimator):
    def __init__(self, *, shift=0, num_leaves=4, **options):
        super().__init__(num_leaves=num_leaves, **options)
        self.shift = shift


class Closed(NetRegressor):
    def __init__(self, epochs=2):
        super().__init__(epochs=epochs, batch_size=8)


def test_a_clone_keeps_the_arguments_of_every_constructor():
    model = clone(Shifted(shift=2, scale=3, max_depth=5))
    assert (model.shift, model.scale, model.max_depth, model.num_leaves) == (2, 3, 5, 4)
    assert repr(model) == "Shifted(shift=2, scale=3, max_depth=5)"
    closed = clone(Closed(7))
    assert (closed.get_params(), closed.batch_size) == ({"epochs": 7}, 8)


def test_a_search_sets_a_subclasss_parameters_and_nested_ones():
    model = Scaled(helper=StandardScaler(), n_estimators=20)
    grid = {"scale": [5, 1], "helper__with_mean": [False]}
    best = GridSearchCV(model, grid, cv=2).fit(X, Y).best_estimator_
    assert (best.scale, best.get_params()["helper__with_mean"]) == (1, False)
    assert model.helper.with_mean
    with pytest.raises(ValueError, match="scale is not an estimator"):
        model.set_params(scale__size=1)


@pytest.fixture
def _routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("_routing")
@pytest.mark.parametrize(
    "model",
    [
        BoostedRegressor(n_estimators=5),
        BoostedClassifier(n_estimators=5),
        NetRegressor(epochs=2),
        NetClassifier(epochs=2),
        Shifted(n_estimators=5),
    ],
    ids=repr,
)
def test_weights_go_where_they_are_requested(model):
    def first_fold(model, **params):
        return cross_validate(model, X, Y, cv=KFold(2), params=params, error_score="raise")

    with pytest.raises(UnsetMetadataPassedError, match=f"{type(model).__name__}.fit"):
        first_fold(model, sample_weight=WEIGHTS)
    asking = clone(model).set_fit_request(sample_weight="w").set_score_request(sample_weight=True)
    pipeline = make_pipeline(FunctionTransformer(), pickle.loads(pickle.dumps(asking)))
    found = first_fold(pipeline, w=WEIGHTS, sample_weight=1 / WEIGHTS)["test_score"][0]
    direct = clone(model).fit(X[100:], Y[100:], WEIGHTS[100:])
    assert found == direct.score(X[:100], Y[:100], 1 / WEIGHTS[:100])


@pytest.mark.usefixtures("_routing")
def test_a_pipeline_routes_groups_validation_rows_and_raw_scores():
    ranker = BoostedRanker(n_estimators=3).set_predict_request(raw_score=True)
    ranker.set_fit_request(group=True, eval_X=True, eval_y=True, eval_group=True)
    pipeline = make_pipeline(StandardScaler(), ranker, transform_input=["eval_X"])
    pipeline.fit(
        X[:150], Y[:150], group=[50] * 3, eval_X=X[150:], eval_y=Y[150:], eval_group=[[50]]
    )
    assert list(ranker.evals_result_) == ["valid_0"]
    assert pipeline.predict(X, raw_score=True).shape == (200,)
    assert not hasattr(ranker, "set_score_request")


@pytest.mark.usefixtures("_routing")
def test_a_subclass_adds_metadata_and_defaults():
    class Tagged(NetRegressor):
        __metadata_request__fit: ClassVar = {"tag": True}

        def fit(self, X, y, tag=None, **more):
            self.tag_ = tag
            return super().fit(X, y, **more)

    model = Tagged(epochs=1)
    assert make_pipeline(model).fit(X, Y, tag="a")[0].tag_ == "a"
    assert model.set_fit_request(eval_set=True).get_metadata_routing().fit.requests["tag"]
    with pytest.raises(TypeError, match="no metadata 'weight'"):
        model.set_fit_request(weight=True)


def test_a_request_with_routing_off_is_an_error():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        BoostedRegressor().set_fit_request(sample_weight=True)

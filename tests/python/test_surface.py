"""The public names. A release must keep each one, so adding one is a decision."""

import dataclasses

import pytest

import gradfold

COMMON = "export feature_name_ fit get_params predict save set_params"
COMMON += " get_metadata_routing set_fit_request set_predict_request"
TREES = f"{COMMON} apply cross_validate explain feature_importances_"
TREES += " booster_ explain_interactions explanation n_features_ n_iter_ objective_"
WEIGHTS = "load_state_dict state_dict"
SCORE = "score set_score_request"
CLASSES = f"{SCORE} decision_function predict_proba set_predict_proba_request"
MEMBERS = {
    "BoostedClassifier": f"{TREES} {CLASSES}",
    "BoostedRanker": TREES,
    "BoostedRegressor": f"{TREES} {SCORE} predict_interval",
    "Dataset": "",
    "Graph": "add set",
    "Net": f"{WEIGHTS} export predict predict_fens save set_option step",
    "NetClassifier": f"{COMMON} {WEIGHTS} {CLASSES}",
    "NetRegressor": f"{COMMON} {WEIGHTS} {SCORE}",
}


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_") and hasattr(thing, name)}


def test_the_package_shows_only_what_it_lists():
    others = (
        "CallbackEnv devices early_stopping load log_evaluation ops record_evaluation train_chess"
    )
    shown = public(gradfold) - {"dask", "lightgbm", "torch"}
    assert shown == {*gradfold.__all__} == {*MEMBERS, *others.split()}


@pytest.mark.parametrize("name", MEMBERS)
def test_a_class_shows_only_these_besides_its_options(name):
    kind = getattr(gradfold, name)
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    assert public(kind) - {field.name for field in fields} == set(MEMBERS[name].split())

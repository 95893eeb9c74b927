"""The options as parameters. Written by `make docs` from src/options/declarations.inc."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class CommonOptions:
    objective: str | Callable[..., Any] | None = None
    class_weight: str | Mapping[Any, float] | None = None
    metric: str | Sequence[str] | None = None
    learning_rate: float | None = None
    early_stopping_rounds: int | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    checkpoint: str | os.PathLike[str] | None = None
    checkpoint_seconds: float | None = None
    keep_checkpoint: bool | None = None
    resume: bool | None = None
    report: str | os.PathLike[str] | None = None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class TreeOptions(CommonOptions):
    alpha: float | Sequence[float] | None = None
    tweedie_variance_power: float | None = None
    fair_c: float | None = None
    poisson_max_delta_step: float | None = None
    sigmoid: float | None = None
    reg_sqrt: bool | None = None
    boost_from_average: bool | None = None
    label_gain: Sequence[float] | None = None
    lambdarank_truncation_level: int | None = None
    lambdarank_norm: bool | None = None
    lambdarank_position_bias_regularization: float | None = None
    aft_distribution: str | None = None
    aft_scale: float | None = None
    scale_pos_weight: float | None = None
    eval_at: int | Sequence[int] | None = None
    n_estimators: int | None = None
    effort: str | None = None
    derive_features: bool | None = None
    boosting_type: str | None = None
    data_sample_strategy: str | None = None
    top_rate: float | None = None
    other_rate: float | None = None
    drop_rate: float | None = None
    max_drop: int | None = None
    skip_drop: float | None = None
    uniform_drop: bool | None = None
    xgboost_dart_mode: bool | None = None
    grow_policy: str | None = None
    extra_trees: bool | None = None
    monotone_constraints: str | Sequence[int] | Mapping[str | int, int] | None = None
    monotone_penalty: float | None = None
    feature_contri: Sequence[float] | None = None
    vector_leaves: bool | None = None
    linear_tree: bool | None = None
    linear_lambda: float | None = None
    interaction_constraints: str | Sequence[Sequence[str | int]] | None = None
    num_leaves: int | None = None
    max_depth: int | None = None
    min_child_samples: int | None = None
    min_child_weight: float | None = None
    min_split_gain: float | None = None
    reg_alpha: float | None = None
    reg_lambda: float | None = None
    path_smooth: float | None = None
    max_delta_step: float | None = None
    subsample: float | None = None
    subsample_freq: int | None = None
    pos_bagging_fraction: float | None = None
    neg_bagging_fraction: float | None = None
    bagging_by_query: bool | None = None
    colsample_bytree: float | None = None
    colsample_bynode: float | None = None
    max_bin: int | None = None
    max_bin_by_feature: Sequence[int] | None = None
    min_data_in_bin: int | None = None
    subsample_for_bin: int | None = None
    zero_as_missing: bool | None = None
    max_cat_to_onehot: int | None = None
    max_cat_threshold: int | None = None
    min_data_per_group: int | None = None
    cat_smooth: float | None = None
    cat_l2: float | None = None
    cat_penalty: float | None = None
    memory: int | str | None = None
    histogram_layout: str | None = None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class NetOptions(CommonOptions):
    bag: str | Sequence[str | int] | None = None
    bag_sep: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    optimizer: str | None = None
    momentum: float | None = None
    beta2: float | None = None
    epsilon: float | None = None
    weight_decay: float | None = None
    clip: float | None = None
    bias_clip: float | None = None
    freeze: str | Sequence[str] | None = None
    warmup_steps: int | None = None
    schedule: str | None = None
    decay_every: float | None = None
    decay: float | None = None
    epoch_size: int | None = None
    label_smoothing: float | None = None
    flip: bool | None = None
    shift: int | None = None
    save_every: int | None = None

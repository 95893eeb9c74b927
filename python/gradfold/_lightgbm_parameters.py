"""Every parameter of LightGBM 4, with its default, its aliases and what becomes of it here."""

from typing import Any, Literal, NamedTuple


class Parameter(NamedTuple):
    """`use` is "option" if an option of ours takes the value, and `target` is then its name.

    A "layer" parameter is honoured by `gradfold.lightgbm` itself, and an "inert" one cannot change
    a model. A "refused" one must keep its default, and `target` says what to do instead.
    """

    name: str
    default: Any  # whose type is the parameter's; a list stands for a list of any items
    aliases: tuple[str, ...]
    use: Literal["option", "layer", "inert", "refused"]
    target: str = ""


def _option(name: str, default: Any, aliases: str = "", ours: str = "") -> Parameter:
    return Parameter(name, default, tuple(aliases.split()), "option", ours or name)


def _layer(name: str, default: Any, aliases: str = "") -> Parameter:
    return Parameter(name, default, tuple(aliases.split()), "layer")


def _inert(name: str, aliases: str = "") -> Parameter:
    return Parameter(name, None, tuple(aliases.split()), "inert")


def _refused(name: str, default: Any, instead: str, aliases: str = "") -> Parameter:
    return Parameter(name, default, tuple(aliases.split()), "refused", instead)


_COSTS = "give costly features a smaller feature_contri, or raise min_gain_to_split"
_CLUSTERS = "train on a cluster with gradfold.dask"

# fmt: off
_TABLE = (
    # The run.
    _option("objective", "regression", "objective_type app application loss"),
    _option("boosting", "gbdt", "boosting_type boost", "boosting_type"),
    _option("num_iterations", 100, "num_iteration n_iter num_tree num_trees num_round num_rounds "
            "nrounds num_boost_round n_estimators max_iter", "n_estimators"),
    _option("learning_rate", 0.1, "shrinkage_rate eta"),
    _option("num_threads", 0, "num_thread nthread nthreads n_jobs", "n_jobs"),
    _option("device_type", "cpu", "device", "device"),
    _option("seed", 0, "random_seed random_state", "random_state"),
    _layer("bagging_seed", 3, "bagging_fraction_seed"),
    _layer("feature_fraction_seed", 2),
    _layer("extra_seed", 6),
    _layer("drop_seed", 4),
    _layer("objective_seed", 5),
    _option("early_stopping_round", 0, "early_stopping_rounds early_stopping n_iter_no_change",
            "early_stopping_rounds"),
    _layer("early_stopping_min_delta", 0.0),
    _layer("first_metric_only", False),
    _layer("refit_decay_rate", 0.9),
    _option("verbosity", 1, "verbose", "verbose"),
    # Trees.
    _option("num_leaves", 31, "num_leaf max_leaves max_leaf max_leaf_nodes"),
    _option("max_depth", -1),
    _option("min_data_in_leaf", 20, "min_data_per_leaf min_data min_child_samples min_samples_leaf",
            "min_child_samples"),
    _option("min_sum_hessian_in_leaf", 1e-3,
            "min_sum_hessian_per_leaf min_sum_hessian min_hessian min_child_weight",
            "min_child_weight"),
    _option("min_gain_to_split", 0.0, "min_split_gain", "min_split_gain"),
    _option("lambda_l1", 0.0, "reg_alpha l1_regularization", "reg_alpha"),
    _option("lambda_l2", 0.0, "reg_lambda lambda l2_regularization", "reg_lambda"),
    _option("max_delta_step", 0.0, "max_tree_output max_leaf_output"),
    _option("path_smooth", 0.0),
    _option("extra_trees", False, "extra_tree"),
    _option("linear_tree", False, "linear_trees"),
    _option("linear_lambda", 0.0),
    _option("min_data_per_group", 100),
    _option("max_cat_threshold", 32),
    _option("cat_l2", 10.0),
    _option("cat_smooth", 10.0),
    _option("max_cat_to_onehot", 4),
    _option("monotone_constraints", [], "mc monotone_constraint monotonic_cst"),
    _refused("monotone_constraints_method", "basic", "'basic' keeps the same constraints",
             "monotone_constraining_method mc_method"),
    _option("monotone_penalty", 0.0, "monotone_splits_penalty ms_penalty mc_penalty"),
    _option("interaction_constraints", ""),
    _option("feature_contri", [], "feature_contrib fc fp feature_penalty"),
    _refused("forcedsplits_filename", "", "add the split as a feature, or train a model for each "
             "side of it", "fs forced_splits_filename forced_splits_file forced_splits"),
    _inert("cegb_tradeoff"),  # a factor on the next three
    _refused("cegb_penalty_split", 0.0, _COSTS),
    _refused("cegb_penalty_feature_lazy", [], _COSTS),
    _refused("cegb_penalty_feature_coupled", [], _COSTS),
    _refused("use_quantized_grad", False, "leave it out: gradients are always summed as integers"),
    _inert("num_grad_quant_bins"),  # these three need use_quantized_grad
    _inert("quant_train_renew_leaf"),
    _inert("stochastic_rounding"),
    # Sampling.
    _option("data_sample_strategy", "bagging"),
    _option("bagging_fraction", 1.0, "sub_row subsample bagging", "subsample"),
    _option("pos_bagging_fraction", 1.0, "pos_sub_row pos_subsample pos_bagging"),
    _option("neg_bagging_fraction", 1.0, "neg_sub_row neg_subsample neg_bagging"),
    _option("bagging_freq", 0, "subsample_freq", "subsample_freq"),
    _option("bagging_by_query", False),
    _option("feature_fraction", 1.0, "sub_feature colsample_bytree", "colsample_bytree"),
    _option("feature_fraction_bynode", 1.0, "sub_feature_bynode colsample_bynode",
            "colsample_bynode"),
    _option("top_rate", 0.2),
    _option("other_rate", 0.1),
    _option("drop_rate", 0.1, "rate_drop"),
    _option("max_drop", 50),
    _option("skip_drop", 0.5),
    _option("xgboost_dart_mode", False),
    _option("uniform_drop", False),
    # The loss and the metrics.
    _layer("num_class", 1, "num_classes"),
    _layer("is_unbalance", False, "unbalance unbalanced_sets"),
    _option("scale_pos_weight", 1.0),
    _option("sigmoid", 1.0),
    _option("boost_from_average", True),
    _option("reg_sqrt", False),
    _option("alpha", 0.9),
    _option("fair_c", 1.0),
    _option("poisson_max_delta_step", 0.7),
    _option("tweedie_variance_power", 1.5),
    _option("lambdarank_truncation_level", 30),
    _option("lambdarank_norm", True),
    _option("label_gain", []),
    _option("lambdarank_position_bias_regularization", 0.0),
    _option("metric", [], "metrics metric_types"),
    _option("eval_at", [], "ndcg_eval_at ndcg_at map_eval_at map_at"),
    _layer("multi_error_top_k", 1),
    _layer("auc_mu_weights", []),
    # The data.
    _option("max_bin", 255, "max_bins"),
    _option("max_bin_by_feature", []),
    _option("min_data_in_bin", 3),
    _option("bin_construct_sample_cnt", 200_000, "subsample_for_bin", "subsample_for_bin"),
    _inert("data_random_seed", "data_seed"),  # the rows that place the bins are always the same
    _option("zero_as_missing", False),
    _layer("use_missing", True),
    _refused("forcedbins_filename", "", "cut the column at those edges, with numpy.digitize"),
    _layer("categorical_feature", [], "cat_feature categorical_column cat_column "
           "categorical_features"),
    _layer("header", False, "has_header"),
    _layer("label_column", "", "label"),
    _layer("weight_column", "", "weight"),
    _layer("group_column", "", "group group_id query_column query query_id"),
    _layer("ignore_column", [], "ignore_feature blacklist"),
    _refused("parser_config_file", "", "parse the file yourself, and pass an array"),
    # Prediction.
    _layer("predict_raw_score", False, "is_predict_raw_score predict_rawscore raw_score"),
    _layer("predict_leaf_index", False, "is_predict_leaf_index leaf_index"),
    _layer("predict_contrib", False, "is_predict_contrib contrib"),
    _layer("predict_disable_shape_check", False),
    _layer("pred_early_stop", False),
    _layer("pred_early_stop_freq", 10),
    _layer("pred_early_stop_margin", 10.0),
    # Clusters. On one machine LightGBM makes no use of the inert ones either.
    _refused("num_machines", 1, _CLUSTERS, "num_machine"),
    _refused("machines", "", _CLUSTERS, "workers nodes"),
    _inert("machine_list_filename", "machine_list_file machine_list mlist"),
    _inert("tree_learner", "tree tree_type tree_learner_type"),
    _inert("top_k", "topk"),
    _inert("local_listen_port", "local_port port"),
    _inert("time_out"),
    _inert("pre_partition", "is_pre_partition"),
    # Choices of speed and memory, which Gradfold makes itself.
    _inert("deterministic"),
    _inert("force_col_wise"),
    _inert("force_row_wise"),
    _inert("histogram_pool_size", "hist_pool_size"),
    _inert("is_enable_sparse", "is_sparse enable_sparse sparse"),
    _inert("enable_bundle", "is_enable_bundle bundle"),
    _inert("feature_pre_filter"),
    _inert("two_round", "two_round_loading use_two_round_loading"),
    _inert("precise_float_parser"),
    _inert("gpu_platform_id"),
    _inert("gpu_device_id"),
    _inert("gpu_device_id_list"),
    _inert("gpu_use_dp"),
    _inert("num_gpu"),
    # Those of LightGBM's command, which its Python package passes over too.
    _inert("config", "config_file"),
    _inert("task", "task_type"),
    _inert("data", "train train_data train_data_file data_filename"),
    _inert("valid", "test valid_data valid_data_file test_data test_data_file valid_filenames"),
    _inert("input_model", "model_input model_in"),
    _inert("output_model", "model_output model_out"),
    _inert("saved_feature_importance_type"),
    _inert("snapshot_freq", "save_period"),
    _inert("save_binary", "is_save_binary is_save_binary_file"),
    _inert("start_iteration_predict"),
    _inert("num_iteration_predict"),
    _inert("output_result",
           "predict_result prediction_result predict_name prediction_name pred_name name_pred"),
    _inert("convert_model_language"),
    _inert("convert_model", "convert_model_file"),
    _inert("metric_freq", "output_freq"),
    _inert("is_provide_training_metric", "training_metric is_training_metric train_metric"),
)
# fmt: on

PARAMETERS = {parameter.name: parameter for parameter in _TABLE}
BY_ANY_NAME = {name: one for one in _TABLE for name in (one.name, *one.aliases)}

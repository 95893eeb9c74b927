// Every option, declared once. A field of FitSpec, the check on its values, the command's flag, the
// key in a net's TOML file, the parameter in Python and the row of docs/reference/options.md all come from
// here. After a change, run `make docs`.
//
// OPTION(type, name, default, the fields of Declaration)
// CHOICES(type, enumerators): in the order of the option's `choices`.
// clang-format off

// The roles of a table's columns.
GROUP(ColumnSpec, columns)
OPTION(std::string, target, kNoDefault, .scope = kData, .families = kTables,
    .help = "The column to predict, by name or by position from 0; for trees, also several, with commas")
OPTION(std::string, weight, kNoDefault, .scope = kData, .families = kTables,
    .help = "A column of row weights; rows of weight 0 are left out")
OPTION(std::string, group, kNoDefault, .scope = kData, .alias = "groups",
    .help = "A column of queries to rank within, or of groups that folds and target statistics keep whole")
OPTION(std::string, time, kNoDefault, .scope = kData,
    .help = "A column of dates or numbers that orders the rows: folds and target statistics then learn only from earlier ones")
OPTION(TextList, init_score, kNoDefault, .scope = kData,
    .help = "A column of offsets for each raw score, which the model then adds in its predictions; or 'none'")
OPTION(std::string, position, kNoDefault, .scope = kData,
    .help = "For a ranker, a column of the places at which rows were shown, whose bias it learns and leaves out")
OPTION(TextList, drop, kNoDefault, .scope = kData, .families = kTables,
    .help = "Columns to ignore")
OPTION(TextList, categorical, kNoDefault, .scope = kData, .families = kTables, .alias = "categorical_feature",
    .help = "Columns to treat as categories even if they hold numbers or dates")
END_GROUP

CHOICES(HasHeader, kAuto, kYes, kNo)
// How a file of text is read.
GROUP(ReadingSpec, reading)
OPTION(std::string, sep, kNoDefault, .scope = kData, .families = kTables,
    .help = "The field separator: one character, or 'tab'; detected if unset")
OPTION(HasHeader, header, HasHeader::kAuto, .scope = kData, .families = kTables, .choices = "auto yes no true=yes false=no",
    .help = "Whether the first row names the columns")
OPTION(std::string, quote, "\"", .scope = kData, .families = kTables,
    .help = "The character that encloses fields, or 'none'")
OPTION(int64_t, skip_rows, kNoDefault, .scope = kData, .families = kTables, .high = kLargestInt,
    .help = "How many lines lie above the table; detected if unset")
OPTION(std::string, encoding, kNoDefault, .scope = kData, .families = kTables,
    .help = "Any that iconv knows; if unset, UTF-8, UTF-16 or Windows-1252")
OPTION(std::string, decimal, kNoDefault, .scope = kData, .families = kTables, .choices = ". , point=. comma=,",
    .help = "The decimal mark; detected if unset")
OPTION(std::string, date_order, kNoDefault, .scope = kData, .families = kTables, .choices = "dmy mdy",
    .help = "Whether 01/02/2024 has its day or its month first; detected if unset")
OPTION(TextList, na, kNoDefault, .scope = kData, .families = kTables,
    .help = "More spellings of a missing value")
OPTION(TextList, not_na, kNoDefault, .scope = kData, .families = kTables,
    .help = "Usual spellings of a missing value, such as NA, that are labels here")
OPTION(std::string, comment, kNoDefault, .scope = kData, .families = kTables,
    .help = "The character that starts a line to skip, or 'none'; if unset, # where the line is no row")
OPTION(bool, keep_totals, false, .scope = kData, .families = kTables,
    .help = "Read a row as data even if it holds the sums of the others")
END_GROUP

// The files that a fit reads besides its data.
GROUP(SourceSpec, sources)
OPTION(std::string, net, kNoDefault, .scope = kData, .families = kAllNets,
    .help = "The network to train in place of trees: a preset's name, a TOML file or its text")
OPTION(std::string, init_model, kNoDefault, .scope = kData, .families = kAll, .alias = "init",
    .help = "A stored model to train on from")
END_GROUP

// What is minimised, and what is measured.
GROUP(LossSpec, loss)
OPTION(std::string, objective, kNoDefault, .families = kTables,
    .choices = "regression absolute huber fair quantile mape poisson gamma tweedie binary multiclass multiclassova classification cross_entropy cross_entropy_lambda multilabel lambdarank rank_xendcg cox aft sigmoid_mse "
                "l2=regression mse=regression regression_l2=regression l1=absolute mae=absolute regression_l1=absolute softmax=multiclass xentropy=cross_entropy mean_absolute_percentage_error=mape multiclass_ova=multiclassova ova=multiclassova ovr=multiclassova xentlambda=cross_entropy_lambda xendcg=rank_xendcg xe_ndcg=rank_xendcg xe_ndcg_mart=rank_xendcg xendcg_mart=rank_xendcg survival:cox=cox survival:aft=aft",
    .python = "str | Callable[..., Any]",
    .help = "The loss to minimise; inferred from the target if unset. classification picks binary or multiclass. Networks take those two, regression and, if fed batches, sigmoid_mse")
OPTION(TextList, alpha, kNoDefault, .python = "float | Sequence[float]",
    .help = "The quantiles to predict, ascending, or the error at which huber turns linear; if unset 0.9, which huber scales to the target's spread")
OPTION(double, tweedie_variance_power, 1.5, .low = 1, .high = 2,
    .help = "From 1, which is Poisson, to 2, which is gamma")
OPTION(double, fair_c, kNoDefault, .above_low = true,
    .help = "The error around which fair turns from squared to absolute; if unset 1, scaled to the target's spread")
OPTION(double, poisson_max_delta_step, kNoDefault, .high = 20, .above_low = true,
    .help = "poisson's steps are divided by e to this power; they are halved if unset")
OPTION(double, sigmoid, kNoDefault, .low = 1e-9, .high = 1e6,
    .help = "A factor on the scores of binary, multiclassova and lambdarank; 1 if unset")
OPTION(bool, reg_sqrt, kNoDefault,
    .help = "For regression, absolute, fair, quantile and mape: fit the target's square root, with its sign, and square the predictions")
OPTION(bool, boost_from_average, kNoDefault,
    .help = "false starts the scores at 0, and not at the best constant")
OPTION(TextList, label_gain, kNoDefault, .python = "Sequence[float]",
    .help = "What each grade of relevance is worth, from grade 0 up; 0, 1, 3, 7 and so on if unset")
OPTION(size_t, lambdarank_truncation_level, kNoDefault, .low = 1, .high = kLargestInt,
    .help = "lambdarank compares pairs that have a row among this many at the top; 30 if unset")
OPTION(bool, lambdarank_norm, kNoDefault,
    .help = "false lets a query's gradients grow with its number of pairs")
OPTION(double, lambdarank_position_bias_regularization, kNoDefault,
    .help = "The L2 penalty on the bias of each position")
OPTION(std::string, aft_distribution, kNoDefault, .choices = "normal logistic extreme",
    .help = "For aft, how the logarithm of a time is spread around the score; normal if unset")
OPTION(double, aft_scale, kNoDefault, .low = 0.001, .high = 1000,
    .help = "For aft, the scale of that spread; 1 if unset")
OPTION(TextList, class_weight, kNoDefault, .families = kTables, .python = "str | Mapping[Any, float]",
    .help = "'balanced', or pairs such as spam:3: factors on the training weights of classes")
OPTION(double, scale_pos_weight, 1, .above_low = true,
    .help = "A factor on the training weights of a binary target's second class, or in multiclassova of each class against the rest")
OPTION(TextList, metric, kNoDefault, .families = kTables,
    .choices = "rmse mse mae mape r2 huber fair quantile poisson gamma tweedie logloss auc average_precision accuracy error ndcg map cox_nloglik aft_nloglik concordance "
                "cross_entropy=logloss gamma_deviance=gamma l2=mse l1=mae l2_root=rmse log_loss=logloss binary_logloss=logloss multi_logloss=logloss binary_error=error multi_error=error mean_absolute_percentage_error=mape cox-nloglik=cox_nloglik aft-nloglik=aft_nloglik",
    .alias = "eval_metric",
    .help = "What to measure; the first decides early stopping. Follows the objective if unset")
OPTION(TextList, eval_at, kNoDefault, .python = "int | Sequence[int]",
    .help = "How many of a query's top rows ndcg and map look at; 10 if unset")
END_GROUP

// What trees and networks both take.
GROUP(TrainingSpec, training)
OPTION(double, learning_rate, 0.1, .families = kAll, .above_low = true,
    .help = "The factor on each tree's leaf values, or a network's step size, which is 0.001 unless its file sets it")
OPTION(int64_t, early_stopping_rounds, 0, .families = kAll, .high = kLargestInt,
    .help = "Stop after this many rounds or epochs without a better validation score, and keep the best; 0 never stops")
OPTION(uint64_t, random_state, 0, .families = kAll, .alias = "seed", .python = "int | np.random.RandomState | np.random.Generator",
    .help = "The seed for sampling, shuffling and first weights")
END_GROUP

CHOICES(Effort, kFast, kNormal, kBest)
CHOICES(Boosting, kGbdt, kGoss, kDart, kRandomForest)
CHOICES(Sampling, kBagging, kGoss, kMvs)
CHOICES(GrowPolicy, kLeafwise, kDepthwise)
CHOICES(BinLayout, kAuto, kRows, kColumns)
GROUP(TreeSpec, trees)
OPTION(int64_t, n_estimators, kNoDefault, .low = 1, .high = 1e7,
    .help = "Boosting rounds. If it is unset the fit is automatic, and chooses whatever else is unset too")
OPTION(Effort, effort, kNoDefault, .choices = "fast normal best",
    .help = "How much work an automatic fit does; normal if unset. fast gives one plain forest, which every export takes")
OPTION(bool, derive_features, true, .scope = kData,
    .help = "In an automatic fit, add target statistics, calendar features and scores of text, and ignore identifiers")
OPTION(Boosting, boosting_type, Boosting::kGbdt, .choices = "gbdt goss dart rf random_forest=rf", .alias = "boosting",
    .help = "Plain boosting, boosting on rows sampled by gradient, boosting with dropout, or a random forest")
OPTION(Sampling, data_sample_strategy, Sampling::kBagging, .choices = "bagging goss mvs",
    .help = "goss samples rows by gradient, as that boosting_type does; mvs draws subsample of them, each with a chance that follows its gradient")
OPTION(double, top_rate, 0.2, .high = 1,
    .help = "For goss, the fraction of rows kept for their large gradients")
OPTION(double, other_rate, 0.1, .high = 1, .above_low = true,
    .help = "For goss, the fraction of rows drawn at random from the rest")
OPTION(double, drop_rate, 0.1, .high = 1,
    .help = "For dart, the chance that an earlier round is dropped")
OPTION(size_t, max_drop, 50, .low = 1, .high = kLargestInt,
    .help = "For dart, the most rounds dropped at once")
OPTION(double, skip_drop, 0.5, .high = 1,
    .help = "For dart, the chance that a round drops nothing")
OPTION(bool, uniform_drop, kNoDefault,
    .help = "For dart, false drops a round with a chance that follows its weight")
OPTION(bool, xgboost_dart_mode, kNoDefault,
    .help = "For dart, weigh a new round against the dropped ones as XGBoost does")
OPTION(GrowPolicy, grow_policy, GrowPolicy::kLeafwise, .choices = "leafwise depthwise lossguide=leafwise",
    .help = "Split the leaf that gains most, or finish each level first")
OPTION(bool, extra_trees, false,
    .help = "Try each numeric feature at one random place, which gives smoother models")
OPTION(TextList, monotone_constraints, kNoDefault, .python = "str | Sequence[int] | Mapping[str | int, int]",
    .help = "-1, 0 or 1 for each feature, or pairs such as price:-1: the way that scores must move with it")
OPTION(double, monotone_penalty, kNoDefault,
    .help = "Keeps splits on constrained features out of this many top levels, and discourages them below")
OPTION(TextList, feature_contri, kNoDefault, .python = "Sequence[float]",
    .help = "A factor on the gain of each feature's splits")
OPTION(bool, vector_leaves, kNoDefault,
    .help = "Grow one tree a round for all classes or targets, with a value for each in every leaf")
OPTION(bool, linear_tree, kNoDefault,
    .help = "Fit each leaf a linear model of the numeric features on its path")
OPTION(double, linear_lambda, kNoDefault,
    .help = "The L2 penalty on the slopes of linear leaves")
OPTION(std::string, interaction_constraints, kNoDefault, .python = "str | Sequence[Sequence[str | int]]",
    .help = "Lists such as [a,b],[b,c]: a path through a tree keeps to one. A feature in none is not used")
OPTION(size_t, num_leaves, 31, .low = 2, .high = 131072,
    .help = "The most leaves in a tree")
OPTION(int64_t, max_depth, -1, .low = -1, .high = kLargestInt,
    .help = "The most splits from the root to a leaf; -1 or 0 sets no limit")
OPTION(int64_t, min_child_samples, 20, .high = kLargestInt,
    .help = "The fewest rows in a leaf, counted exactly")
OPTION(double, min_child_weight, 0.001,
    .help = "The smallest sum of hessians in a leaf. The default follows the scale of weights and targets")
OPTION(double, min_split_gain, 0,
    .help = "The gain that a split must exceed")
OPTION(double, reg_alpha, 0,
    .help = "The L1 penalty on leaf values")
OPTION(double, reg_lambda, 0,
    .help = "The L2 penalty on leaf values")
OPTION(double, path_smooth, kNoDefault,
    .help = "Draws a node's value towards its parent's, which counts as this many rows")
OPTION(double, max_delta_step, kNoDefault, .above_low = true,
    .help = "The largest size of a leaf's value, before the learning rate")
OPTION(double, subsample, 1, .high = 1, .above_low = true,
    .help = "The chance that a row takes part in a round")
OPTION(size_t, subsample_freq, 0, .high = kLargestInt,
    .help = "Rounds between new row samples; 0 and 1 both sample every round")
OPTION(double, pos_bagging_fraction, kNoDefault, .high = 1, .above_low = true,
    .help = "In place of subsample, the chance for a row of a binary target's second class")
OPTION(double, neg_bagging_fraction, kNoDefault, .high = 1, .above_low = true,
    .help = "The same for its first class")
OPTION(bool, bagging_by_query, kNoDefault,
    .help = "subsample draws whole groups")
OPTION(double, colsample_bytree, 1, .high = 1, .above_low = true,
    .help = "The fraction of the features that each tree may use")
OPTION(double, colsample_bynode, 1, .high = 1, .above_low = true, .alias = "feature_fraction_bynode",
    .help = "The fraction of its tree's features that each split may use")
OPTION(size_t, max_bin, 255, .low = 2, .high = 65535,
    .help = "The most bins for a numeric feature, besides one for missing values")
OPTION(TextList, max_bin_by_feature, kNoDefault, .python = "Sequence[int]",
    .help = "max_bin for each feature")
OPTION(size_t, min_data_in_bin, kNoDefault, .low = 1, .high = kLargestInt,
    .help = "The fewest rows in a numeric feature's bin")
OPTION(size_t, subsample_for_bin, kNoDefault, .low = 1, .high = kLargestInt,
    .help = "How many rows of a large table place the bins' edges")
OPTION(bool, zero_as_missing, kNoDefault,
    .help = "Read 0 in a numeric feature, and an entry that a sparse matrix does not store, as missing")
OPTION(size_t, max_cat_to_onehot, 4, .low = 1, .high = kLargestInt,
    .help = "A feature with at most this many categories splits off one at a time")
OPTION(size_t, max_cat_threshold, 32, .low = 1, .high = kLargestInt,
    .help = "The most categories that one split may single out")
OPTION(int64_t, min_data_per_group, 100, .low = 1, .high = kLargestInt,
    .help = "The fewest rows on each side of a split that groups categories")
OPTION(double, cat_smooth, 10,
    .help = "Added to a category's hessian to rank it; also the fewest rows it needs to be ranked. The default follows the scale of weights and targets")
OPTION(double, cat_l2, 10,
    .help = "An extra L2 penalty on splits that group categories. The default follows the scale of weights and targets")
OPTION(double, cat_penalty, kNoDefault,
    .help = "How much of the gain that chance would give is taken off a split that picks from many categories; 1 if unset")
OPTION(size_t, memory, kNoDefault, .scope = kRun, .is_size = true,
    .help = "A size such as 2G to stay within, by keeping the table and its bins on disk")
OPTION(BinLayout, histogram_layout, BinLayout::kAuto, .scope = kRun, .choices = "auto rows columns",
    .help = "How histograms read the binned table")
END_GROUP

CHOICES(Schedule, kConstant, kStep, kCosine, kLinear)
CHOICES(NetOptimizer, kSgd, kAdagrad, kAdam, kRanger)
GROUP(NetSpec, net)
OPTION(TextList, bag, kNoDefault, .scope = kData, .families = kNets, .python = "str | Sequence[str | int]",
    .help = "Columns of text or lists, whose items are embedded and pooled")
OPTION(std::string, bag_sep, kNoDefault, .scope = kData, .families = kNets,
    .help = "What separates the items in a bag's text; unset, the items are its words and signs")
OPTION(int64_t, epochs, kNoDefault, .families = kAllNets, .low = 1, .high = 1e7,
    .help = "Passes over the data; for a table, chosen by validation if unset")
OPTION(int64_t, batch_size, 128, .families = kAllNets, .low = 1, .high = 1 << 24,
    .help = "Samples in a step")
OPTION(NetOptimizer, optimizer, NetOptimizer::kAdam, .families = kAllNets, .choices = "sgd adagrad adamw ranger adam=adamw",
    .help = "How gradients become steps")
OPTION(double, momentum, 0.9, .families = kAllNets, .high = 0.999999,
    .help = "SGD's momentum, and AdamW's first beta")
OPTION(double, beta2, 0.999, .families = kAllNets, .high = 0.999999,
    .help = "AdamW's second beta")
OPTION(double, epsilon, 1e-8, .families = kAllNets, .low = 1e-30, .high = 1000,
    .help = "Added to the denominator of Adagrad and AdamW")
OPTION(double, weight_decay, 0, .families = kAllNets, .high = 1e6,
    .help = "Each step shrinks the weights by this times the rate, apart from their gradient")
OPTION(double, clip, kNoDefault, .families = kAllNets, .above_low = true,
    .help = "Keeps weights within plus or minus this")
OPTION(double, bias_clip, kNoDefault, .families = kAllNets, .above_low = true,
    .help = "The same for biases")
OPTION(TextList, freeze, kNoDefault, .families = kAllNets,
    .help = "Layers whose weights stay as they are")
OPTION(int64_t, warmup_steps, 0, .families = kAllNets, .high = kLargestInt,
    .help = "The rate climbs from 0 over this many steps")
OPTION(Schedule, schedule, Schedule::kConstant, .families = kAllNets, .choices = "constant step cosine linear",
    .help = "How the rate falls over the run")
OPTION(double, decay_every, 10, .families = kAllNets, .above_low = true,
    .help = "Epochs between the drops of the step schedule")
OPTION(double, decay, 0.1, .families = kAllNets, .high = 1,
    .help = "The factor on the rate at each drop, or at the end of the cosine or the line")
OPTION(int64_t, epoch_size, kNoDefault, .families = kAllNets, .low = 1, .high = 1e18,
    .help = "Samples in an epoch, in place of one pass over the data")
OPTION(double, label_smoothing, kNoDefault, .families = kNets, .high = 1,
    .help = "In training, spread this share of each label evenly over all the classes")
OPTION(bool, flip, kNoDefault, .families = kNets,
    .help = "In training, mirror half of the images from left to right")
OPTION(int64_t, shift, kNoDefault, .families = kNets, .high = 65536,
    .help = "In training, move each image by up to this many pixels along each axis")
END_GROUP

CHOICES(WdlSchedule, kLinear, kCosine, kStep)
GROUP(ChessSpec, chess)
OPTION(double, wdl, 0, .families = kChessNets, .high = 1,
    .help = "The fraction of the target that is the game's result; the rest is the score")
OPTION(double, final_wdl, kNoDefault, .families = kChessNets, .high = 1,
    .help = "What wdl moves to over the run, and what validation uses")
OPTION(WdlSchedule, wdl_schedule, kNoDefault, .families = kChessNets, .choices = "linear cosine step",
    .help = "How it moves there: linear if unset, and a step comes after decay_every epochs")
OPTION(double, loss_power, kNoDefault, .families = kChessNets, .low = 1, .high = 10,
    .help = "The exponent on each position's error; 2 if unset")
OPTION(TextList, data_weights, kNoDefault, .scope = kData, .families = kChessNets, .python = "Sequence[float]",
    .help = "For each file or folder, how many times an epoch takes its positions, such as 1,0.25")
OPTION(double, eval_scale, 400, .families = kChessNets, .low = 0.001, .high = 1e6,
    .help = "A score of s is worth sigmoid(s / eval_scale) of a win")
OPTION(double, output_scale, kNoDefault, .families = kChessNets, .low = 0.001, .high = 1e6,
    .help = "Engine units for a network output of 1; eval_scale if unset")
OPTION(size_t, shuffle_buffer, 8388608, .families = kChessNets, .low = 16, .high = 2e9,
    .help = "The most positions held for shuffling, at 36 bytes each")
END_GROUP

// Which chess positions are used.
GROUP(FilterSpec, filters)
OPTION(bool, skip_checks, false, .families = kChessNets,
    .help = "Leave out positions where the mover is in check")
OPTION(bool, skip_captures, false, .families = kChessNets,
    .help = "Leave out positions whose best move is a capture")
OPTION(int, min_ply, 0, .families = kChessNets, .high = 65535,
    .help = "Leave out positions before this ply")
OPTION(int, max_score, kNoDefault, .families = kChessNets, .high = 32768,
    .help = "Leave out positions whose score is further than this from 0")
END_GROUP

// The files that a fit writes besides its model.
GROUP(OutputSpec, outputs)
OPTION(std::string, checkpoint, kNoDefault, .scope = kRun, .families = kAll, .python = "str | os.PathLike[str]",
    .help = "Checkpoints go to this name plus -checkpoint.gf; the command takes it from the output")
OPTION(double, checkpoint_seconds, 60, .scope = kRun, .families = kAll,
    .help = "The time between checkpoints; if unset, longer where writing one is slow")
OPTION(bool, keep_checkpoint, false, .scope = kRun, .families = kAll,
    .help = "Leave a checkpoint of the finished run, to resume with more rounds or epochs")
OPTION(bool, resume, false, .scope = kRun, .families = kAll,
    .help = "Go on from the checkpoint, if there is one")
OPTION(std::string, report, kNoDefault, .scope = kRun, .families = kAll, .python = "str | os.PathLike[str]",
    .help = "An HTML file to write, with the data, learning curves, importances and plots")
OPTION(int64_t, save_every, 0, .scope = kRun, .families = kAllNets, .high = kLargestInt,
    .help = "Epochs between models named as checkpoint plus -epochN.gf; 0 writes one only if the loss turns NaN")
END_GROUP
// clang-format on

#undef CHOICES
#undef GROUP
#undef OPTION
#undef END_GROUP

#include "gradfold/model.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.h"
#include "core/internals.h"
#include "core/random.h"
#include "core/text.h"
#include "device/plugins.h"
#include "loss/metrics.h"
#include "loss/objective.h"
#include "model/model_state.h"
#include "model/net_model.h"
#include "model/offsets.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

Link link_for(const ModelState& state, Output output) {
  return output == Output::kRaw ? Link{} : state.link;
}

// Returns the row with NaN for each number that stands for missing. The result lasts until this
// thread's next call.
template <class T>
std::span<const T> without_markers(const ModelState& state, std::span<const T> row) {
  if (state.markers.empty()) return row;
  thread_local std::vector<T> copy;
  copy.assign(row.begin(), row.end());
  for (const auto& [feature, marker] : state.markers) {
    if (marker.holds(copy[feature])) copy[feature] = NAN;
  }
  return copy;
}

template <class T>
void predict_rows(const ModelState& state, std::span<const T> rows, std::span<double> out,
                  Output output) {
  const Link link = link_for(state, output);
  const size_t features = std::max<size_t>(
      is_image(state.schema) ? state.schema.features[0].shape.size() : state.schema.features.size(),
      1);
  const size_t scores = state.scores();
  const size_t width = link.outputs(scores);
  const size_t count = rows.size() / features;
  if (rows.size() % features != 0 || out.size() != count * width) {
    fail_usage(
        "predict takes rows of {} values and writes {} for each; got {} values and room for {}",
        features, width, rows.size(), out.size());
  }
  if (!state.schema.offsets.empty()) {
    fail_usage("the model adds the column {} to its scores, so it needs a table that has it",
               quote(state.schema.offsets.front()));
  }
  state.require_plain_rows();
  for (size_t row = 0; row < count; ++row) {
    double* result = &out[row * width];
    const T* values = without_markers(state, rows.subspan(row * features, features)).data();
    if (!state.schema.derived.empty() || !state.blend_nets.empty()) {
      std::array<double, kMostDerived> derived;
      for (size_t i = 0; i < state.schema.derived.size(); ++i)
        derived[i] = state.schema.derived[i].of(values[state.schema.derived[i].source]);
      const Walker::Row<T> whole{values, static_cast<uint32_t>(features), derived.data()};
      state.predictor->walker().predict(whole, result);
      const auto read = [&](size_t feature, std::span<double> value) { value[0] = whole[feature]; };
      add_net_scores(state.blend_nets, 1, std::cref(read), result, 1);
    } else if (state.predictor) {
      state.predictor->walker().predict(values, result);
    } else {
      predict_row(
          *state.net, state.schema, [values](size_t index) { return values[index]; }, result);
    }
    link.apply(result, 1, scores, result);
  }
}

void predict_raw(const Context& context, const ModelState& state, const Table& table,
                 const RowSet& rows, const std::vector<size_t>& set_aside, const TakeScores& take) {
  if (state.predictor)
    return state.predict_blocks(context, feature_readers(table, state.schema, set_aside), rows,
                                take);
  predict_table(context, *state.net, state.schema, table, rows, set_aside, take);
}

void check_derived(const ModelParts& parts) {
  const Schema& schema = parts.schema;
  if (schema.derived.size() > (parts.net ? 0 : kMostDerived))
    fail("the model has too many derived features");
  const auto fits = [](const Derived& derived, const Field& source) {
    const size_t size = derived.by_code.size();
    if (derived.is_of_time()) return source.type == FieldType::kTimestamp && !source.vocabulary;
    if (source.type != FieldType::kCategory) return false;
    if (derived.kind == Derived::Kind::kLookup)
      return !source.vocabulary && size == source.labels.size() + 1;
    return source.vocabulary && size == source.vocabulary->buckets().size() + 1;
  };
  for (const Derived& derived : schema.derived) {
    if (derived.source >= schema.features.size() || !fits(derived, schema.features[derived.source]))
      fail("a derived feature does not fit its source");
  }
}

void check_sparse_width(const Schema& schema) {
  if (schema.sparse_width == 0) return;
  int64_t previous = -1;
  for (const Field& feature : schema.features) {
    const int64_t position = parse_integer(feature.name).value_or(-1);
    if (position <= std::exchange(previous, position) ||
        std::cmp_greater_equal(position, schema.sparse_width) || schema.sparse_width > INT32_MAX)
      fail("the model's features are not columns of a matrix {} wide", schema.sparse_width);
  }
}

}  // namespace

ModelState::ModelState(ModelParts parts) : ModelParts(std::move(parts)) {
  if (!net) predictor.emplace(forest, schema.tree_features());
  for (size_t feature = 0; feature < schema.features.size(); ++feature) {
    const Field& field = schema.features[feature];
    // A row holds positions among the labels, which then are not the library's codes.
    if (field.foreign.labels_are_codes) continue;
    for (const Interval marker : field.missing_numbers()) markers.emplace_back(feature, marker);
  }
}

void ModelState::predict_blocks(const Context& context, const std::vector<FieldReader>& readers,
                                const RowSet& rows, const Predictor::Consume& consume) const {
  predictor->predict(context, readers, rows, [&](Range block, double* raw, size_t stride) {
    const auto read = [&](size_t feature, std::span<double> out) {
      readers[feature].read(rows, block.begin, out);
    };
    add_net_scores(blend_nets, block.size(), std::cref(read), raw, stride);
    consume(block, raw, stride);
  });
}

void ModelState::require_plain_rows() const {
  const auto words = std::ranges::find(schema.derived, Derived::Kind::kWords, &Derived::kind);
  if (words == schema.derived.end()) return;
  fail_usage(
      "the model reads the words of {}, for which no number stands; give it rows of text, "
      "or train it with effort fast",
      quote(schema.features[words->source].name));
}

size_t ModelParts::scores() const { return net ? net->network.outputs() : forest.base.size(); }

Model make_model(ModelParts parts) {
  check_derived(parts);
  parts.net ? check_net(*parts.net, parts.schema)
            : check_forest(parts.forest, parts.schema.tree_features());
  const size_t scores = parts.scores();
  const size_t classes = parts.schema.target.labels.size();
  if (!parts.net && parts.schema.target.type == FieldType::kImage) fail("trees cannot make images");
  if (!parts.net && parts.schema.features.empty()) fail("the model has no features");
  if (!parts.schema.offsets.empty() && parts.schema.offsets.size() != scores)
    fail("the model's offsets do not fit its {}", count_of(scores, "score"));
  check_sparse_width(parts.schema);
  if (!parts.blend_nets.empty())
    check_blend_nets(parts.blend_nets, parts.schema.tree_features(), scores);
  parts.errors.check();
  if (!parts.errors.bands.empty() && parts.link.outputs(scores) != 1)
    fail("the model has held-out errors, but does not predict one amount");
  // Two columns of a censored time have one prediction.
  const bool is_survival = objective_spec(*parts.options.loss.objective).is_survival();
  const size_t targets = is_survival ? 2 : parts.link.outputs(scores);
  if (!std::isfinite(parts.link.scale) ||
      (is_survival && (parts.link.outputs(scores) != 1 || classes > 0)) ||
      (parts.link.kind == Link::Kind::kBinary && scores != 1) ||
      (!parts.schema.targets.empty() && (classes > 0 || parts.schema.targets.size() != targets)) ||
      (classes > 0 && classes != parts.link.outputs(scores))) {
    fail("the model's link and classes do not fit its {}", count_of(scores, "score"));
  }
  return Internals::make<Model>(std::make_shared<const ModelState>(std::move(parts)));
}

const ModelState& state_of(const Model& model) { return Internals::state(model); }

Model::Model(std::shared_ptr<const ModelState> state) : state_(std::move(state)) {}

std::vector<std::string> Model::feature_names() const { return state_->schema.feature_names(); }

const std::vector<std::string>& Model::categories(size_t feature) const {
  const std::vector<Field>& features = state_->schema.features;
  if (feature >= features.size()) {
    fail_usage("there is no feature {}; the model has {}", feature, features.size());
  }
  return features[feature].labels;
}

const std::vector<std::string>& Model::classes() const { return state_->schema.target.labels; }

size_t Model::outputs(Output output) const {
  return link_for(*state_, output).outputs(state_->scores());
}

void predict_into(const Context& context, const Model& model, const Table& table, Output output,
                  ResultPlace out) {
  const ModelState& state = state_of(model);
  const Link link = link_for(state, output);
  const size_t width = model.outputs(output);
  const size_t scores = state.scores();
  const size_t rows = table.rows();
  Device* device = state.predictor ? device_of(context) : nullptr;
  if (device != nullptr && state.schema.offsets.empty() && state.blend_nets.empty())
    return state.predictor->predict_on(*device, context, feature_readers(table, state.schema),
                                       RowSet(rows), link, out);
  write_from_host(context, out, rows * width, [&](double* values) {
    if (device == nullptr && state.schema.offsets.empty()) {
      return predict_raw(context, state, table, RowSet(rows), {},
                         [&](Range block, const double* raw, size_t stride) {
                           for (size_t row = block.begin; row < block.end; ++row)
                             link.apply(raw++, stride, scores, values + row * width);
                         });
    }
    // Offsets and nets are added on the host.
    const std::vector<double> offsets = read_offsets(state.schema, table);
    Buffer<double> raw =
        raw_scores(context, state, table, RowSet(rows), offset_columns(state.schema, table));
    for (size_t i = 0; i < offsets.size(); ++i) raw[i] += offsets[i];
    for (size_t row = 0; row < rows; ++row)
      link.apply(&raw[row], rows, scores, values + row * width);
  });
}

std::vector<double> Model::predict(const Context& context, const Table& table,
                                   Output output) const {
  std::vector<double> predictions(table.rows() * outputs(output));
  predict_into(context, *this, table, output, predictions.data());
  return predictions;
}

std::vector<double> Model::predict_interval(const Context& context, const Table& table,
                                            double coverage) const {
  return state_->errors.intervals(predict(context, table), coverage);
}

void Model::predict(std::span<const double> rows, std::span<double> out, Output output) const {
  predict_rows(*state_, rows, out, output);
}

void Model::predict(std::span<const float> rows, std::span<double> out, Output output) const {
  predict_rows(*state_, rows, out, output);
}

Buffer<double> raw_scores(const Context& context, const ModelState& state, const Table& table,
                          const RowSet& rows, const std::vector<size_t>& set_aside) {
  const size_t scores = state.scores();
  Buffer<double> all(scores * rows.size());
  if (Device* device = device_of(context); device != nullptr && state.predictor) {
    Buffer<double> by_row(all.size());
    const std::vector<FieldReader> readers = feature_readers(table, state.schema, set_aside);
    state.predictor->predict_on(*device, context, readers, rows, {}, by_row.data());
    for (size_t i = 0; i < all.size(); ++i) all[i % scores * rows.size() + i / scores] = by_row[i];
    add_net_scores(context, state.blend_nets, readers, rows, all.data());
    return all;
  }
  predict_raw(context, state, table, rows, set_aside,
              [&](Range block, const double* raw, size_t stride) {
                for (size_t k = 0; k < scores; ++k)
                  std::copy_n(raw + k * stride, block.size(), &all[k * rows.size() + block.begin]);
              });
  return all;
}

LabelledSample read_labelled(const Context& context, const ModelState& state, const Table& table,
                             const FitSpec& options, size_t most) {
  FitSpec asked = options;
  asked.loss = with_defaults(options, state.options).loss;
  asked.loss.objective = state.options.loss.objective;
  // Positions matter only to training, so other rows need not have them.
  if (!find_name(table.names(), *options.columns.position))
    asked.columns.position = ColumnSpec().position;
  const std::vector<std::string> names = target_names_of(state.schema.target, state.schema.targets);
  TargetColumns columns = find_target_columns(table, asked, names);
  if (!options.columns.init_score.is_set()) columns.offsets = offset_columns(state.schema, table);
  if (objective_spec(*asked.loss.objective).is_survival()) {
    if (columns.targets.size() > 2) fail_usage("target must name one column or two");
  } else if (columns.targets.size() != names.size()) {
    fail_usage("target must name {}", count_of(names.size(), "column"));
  }
  RowSet rows = usable_rows(context, table, columns);
  if (rows.size() > most) {
    const Random random(0, Purpose::kHoldOut);
    const double fraction = static_cast<double>(most) / static_cast<double>(rows.size());
    rows = rows.filter([&](size_t position) { return random.uniform(position) < fraction; });
  }
  return {rows, columns.indices(),
          read_targets(table, columns, state.schema.target, rows, target_range(asked.loss))};
}

Evaluation evaluate(const Context& context, const Model& model, const Table& table,
                    const FitSpec& options) {
  const ModelState& state = state_of(model);
  const Field& target = state.schema.target;
  if (target.type == FieldType::kImage) {
    return {table.rows(),
            measure_images(context, state.net->network, state.net->reading, state.schema, table,
                           table_file(table), choose_metrics(*options.loss.metric, 0))};
  }
  if (target.labels.empty() && state.schema.targets.empty() &&
      state.link.kind != Link::Kind::kSorted && model.outputs() > 1)
    fail_usage("this model predicts {} values a row, and does not know their targets",
               model.outputs());
  const std::string objective = *state.options.loss.objective;
  const std::vector<std::string> metrics =
      choose_metrics(*options.loss.metric, target.labels.size(), objective);
  const auto [rows, set_aside, targets] = read_labelled(context, state, table, options);
  Buffer<double> raw = raw_scores(context, state, table, rows, set_aside);
  add_offsets(targets, raw);
  LossSpec loss = with_defaults(options, state.options).loss;
  loss.objective = state.options.loss.objective;
  return {rows.size(),
          measure(context, table_file(table), metrics, targets, state.link, raw, loss)};
}

}  // namespace gradfold

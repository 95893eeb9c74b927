#include "dataset/binning.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "core/float_rounding.h"
#include "core/parallel.h"
#include "core/random.h"
#include "table/field_reader.h"
#include "table/table_access.h"
#include "trees/forest/forest.h"

namespace gradfold {
namespace {

using kernels::Keyed;

constexpr size_t kSampleRows = size_t{1} << 18;
constexpr size_t kMostTasks = 1024;
constexpr size_t kByteCategories = 255;
constexpr size_t kMostCategories = 65535;
constexpr size_t kFewestCategoryRows = 10;

// A feature that is nearly always 0 has few rows to split, so its values share bins by fours.
constexpr double kSparseZeroFraction = 0.9;
constexpr size_t kSparseValuesPerBin = 4;
constexpr size_t kFewestSparseBins = 16;

// The rate halves until the sample fits. A sample at a lower rate is a subset of the one above, so
// parts of a table can be sampled apart and merged.
struct Sample {
  Sample(const RowSet& all, const Targets& targets) {
    double rate = 1;
    for (size_t expected = targets.all_rows(); expected > kSampleRows; expected /= 2) rate /= 2;
    const Random random(0, Purpose::kBinSample);
    std::vector<uint32_t> drawn;
    targets.workers.for_each_run({0, all.size()}, [&](Range run, size_t shift) {
      for (size_t position = run.begin; position < run.end; ++position) {
        if (random.uniform(position + shift) >= rate) continue;
        places.push_back(static_cast<uint32_t>(position));
        drawn.push_back(static_cast<uint32_t>(all[position]));
        if (!targets.weights.empty()) weights.push_back(targets.weights[position]);
      }
    });
    rows = RowSet(std::move(drawn));
    if (rows.size() == all.size()) rows = all;  // which may need no list
    workers = targets.workers.pick(places);
    weights = workers.gather(weights);
    total_weight = weights.empty() ? static_cast<double>(workers.all_rows(rows.size()))
                                   : std::accumulate(weights.begin(), weights.end(), 0.0);
  }

  RowSet rows;
  Workers workers;
  std::vector<uint32_t> places;     // among this worker's rows
  std::vector<uint32_t> positions;  // of `rows`, if a feature is sparse
  std::vector<double> weights;      // every worker's
  double total_weight = 0;
};

// A collective call comes from the job's own thread, so on a cluster the features take turns.
template <class Task>
void for_each_feature(const Context& context, const Workers& workers, size_t count,
                      const Task& task) {
  if (!workers.is_alone()) return task(Range{0, count}, 0);
  for_each_slice(context, count, ceil_div(count, kMostTasks), task);
}

struct Scratch {
  std::vector<double> values;
  std::vector<double> weights;  // empty if all are 1
  std::vector<uint32_t> places;
  std::vector<Keyed> items;
};

// Reads the sample into the scratch, but for a sparse feature's zeros. Returns their weight.
double read_sample(const FieldReader& reader, const Sample& sample, Scratch& scratch) {
  if (!reader.is_sparse()) {
    scratch.values.resize(sample.rows.size());
    reader.read_some(sample.rows, sample.places, scratch.values);
    if (!sample.workers.is_alone()) scratch.values = sample.workers.gather(scratch.values);
    scratch.weights = sample.weights;
    return 0;
  }
  reader.read_stored(sample.positions, scratch.places, scratch.values);
  scratch.weights.clear();
  double zeros = sample.total_weight;
  for (const uint32_t place : scratch.places) {
    if (!sample.weights.empty()) scratch.weights.push_back(sample.weights[place]);
    zeros -= sample.weights.empty() ? 1 : sample.weights[place];
  }
  return scratch.places.size() < sample.rows.size() ? std::max(zeros, 0x1p-200) : 0;
}

// The sample's distinct values, ascending, each with its total weight.
std::span<const Keyed> distinct_values(const FieldReader& reader, const Sample& sample,
                                       Scratch& scratch) {
  const double zeros = read_sample(reader, sample, scratch);
  auto& [values, weights, places, items] = scratch;
  items.resize(values.size());
  size_t present = 0;
  if (weights.empty()) {
    for (const double value : values) {
      values[present] = value;
      present += std::isnan(value) ? 0 : 1;
    }
    kernels::sort_values({values.data(), present});
  } else {
    for (size_t i = 0; i < values.size(); ++i) {
      if (!std::isnan(values[i])) items[present++] = {.value = weights[i], .key = values[i]};
    }
    kernels::sort_keyed({items.data(), present});
  }
  size_t distinct = 0;
  for (size_t i = 0; i < present; ++i) {
    const Keyed item = weights.empty() ? Keyed{.value = 1, .key = values[i]} : items[i];
    if (distinct > 0 && items[distinct - 1].key == item.key) {
      items[distinct - 1].value += item.value;
    } else {
      items[distinct++] = item;
    }
  }
  items.resize(distinct);
  if (zeros == 0) return items;
  auto zero = std::partition_point(items.begin(), items.end(),
                                   [](const Keyed& item) { return item.key < 0; });
  if (zero == items.end() || zero->key != 0) zero = items.insert(zero, Keyed{});
  zero->value += zeros;
  return items;
}

size_t bin_limit(std::span<const Keyed> distinct, double total_weight, size_t max_bin) {
  const auto zero = std::partition_point(distinct.begin(), distinct.end(),
                                         [](const Keyed& item) { return item.key < 0; });
  if (zero == distinct.end() || zero->key != 0 || zero->value < kSparseZeroFraction * total_weight)
    return max_bin;
  return std::min(max_bin, std::max(kFewestSparseBins, distinct.size() / kSparseValuesPerBin));
}

// An edge e with low <= e < high, finite where it can be.
double edge_between(double low, double high) {
  const double middle = std::max(low / 2 + high / 2, std::numeric_limits<double>::lowest());
  return middle >= low && middle < high ? middle : low;
}

// Adds light values to `held` for as long as the bin is short of its share. Returns the next one.
size_t fill_bin(std::span<const Keyed> distinct, Range places, double fraction, double& held) {
  double sum = held;
  size_t i = places.begin;
  for (; i < places.end && sum + distinct[i].value + distinct[i + 1].value / 2 < fraction; ++i)
    sum += distinct[i].value;
  held = sum;
  return i;
}

// Whether two values differ only by the rounding of whatever computed them, as 0.3 and 0.1 + 0.2.
bool differ_by_rounding(double low, double high, double range) {
  const bool are_whole = low == std::floor(low) && high == std::floor(high);
  return !are_whole && high - low <= std::min(0x1p-44 * std::fabs(high), 0x1p-30 * range);
}

// The cut nearest to `cut`, within `free`, that has different floats on its sides. Cut i lies
// before distinct[i].
std::optional<size_t> nearest_float_cut(std::span<const Keyed> distinct, size_t cut, Range free) {
  const auto parts_floats = [&](size_t at) {
    return as_float(distinct[at - 1].key) != as_float(distinct[at].key);
  };
  for (size_t step = 0; cut + step < free.end || cut >= free.begin + step; ++step) {
    if (cut + step < free.end && parts_floats(cut + step)) return cut + step;
    if (cut >= free.begin + step && parts_floats(cut - step)) return cut - step;
  }
  return std::nullopt;
}

std::vector<std::string> commonest(LabelCounts counted, size_t fewest_rows, size_t most) {
  std::erase_if(counted, [&](const auto& label) { return label.second < fewest_rows; });
  std::sort(counted.begin(), counted.end());
  if (counted.size() > most) {
    std::stable_sort(counted.begin(), counted.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    counted.resize(most);
    std::sort(counted.begin(), counted.end());
  }
  std::vector<std::string> labels;
  labels.reserve(counted.size());
  for (auto& [label, count] : counted) labels.push_back(std::move(label));
  return labels;
}

}  // namespace

std::vector<double> quantile_edges(std::span<const Keyed> distinct, size_t max_bins) {
  double light_weight = 0;
  double heaviest = 0;
  for (const Keyed& item : distinct) {
    light_weight += item.value;
    heaviest = std::max(heaviest, item.value);
  }
  const double heavy = light_weight / static_cast<double>(max_bins);
  auto light_bins = static_cast<double>(max_bins);
  for (const Keyed& item : distinct.first(heaviest < heavy ? 0 : distinct.size())) {
    if (item.value < heavy) continue;
    light_weight -= item.value;
    --light_bins;
  }

  // The share for a bin of light values is worked out again after each cut, from what is left.
  std::vector<double> edges;
  double fraction = light_weight / std::max(light_bins, 1.0);
  double held = 0;
  for (size_t i = 0; i + 1 < distinct.size() && edges.size() + 1 < max_bins; ++i) {
    if (heaviest < heavy)
      i = fill_bin(distinct, {i, distinct.size() - std::min(distinct.size(), max_bins)}, fraction,
                   held);
    const bool is_heavy = distinct[i].value >= heavy;
    const double next = distinct[i + 1].value;
    if (!is_heavy) held += distinct[i].value;
    const bool room_for_all = distinct.size() - i <= max_bins - edges.size();
    const bool full = next >= heavy ? held >= fraction / 2 : held + next / 2 >= fraction;
    if (!is_heavy && !full && !room_for_all) continue;
    edges.push_back(edge_between(distinct[i].key, distinct[i + 1].key));
    light_weight -= held;
    light_bins -= is_heavy ? 0 : 1;
    fraction = light_weight / std::max(light_bins, 1.0);
    held = 0;
  }
  return edges;
}

std::vector<double> float_edges(std::span<const Keyed> distinct, std::span<const double> edges) {
  const auto cut_at = [&](size_t edge) -> size_t {
    if (edge == edges.size()) return distinct.size();
    return std::ranges::upper_bound(distinct, edges[edge], {}, &Keyed::key) - distinct.begin();
  };
  std::vector<double> moved;
  moved.reserve(edges.size());
  size_t previous = 0;
  for (size_t edge = 0, next = cut_at(0); edge < edges.size(); ++edge) {
    const size_t wanted = std::exchange(next, cut_at(edge + 1));
    const std::optional<size_t> found = nearest_float_cut(distinct, wanted, {previous + 1, next});
    previous = found.value_or(wanted);
    const double low = distinct[previous - 1].key;
    const double high = distinct[previous].key;
    if (found) {
      moved.push_back(std::min(last_rounding_to(as_float(edge_between(low, high))),
                               last_rounding_below(as_float(high))));
    } else if (!differ_by_rounding(low, high, distinct.back().key - distinct.front().key)) {
      moved.push_back(edges[edge]);
    }
  }
  return moved;
}

std::vector<std::string> frequent_labels(const Column& column, const RowSet& rows,
                                         size_t fewest_rows, size_t most, const Workers& workers) {
  return commonest(count_labels(column, rows, workers), fewest_rows, most);
}

std::vector<Field> choose_fields(const Context& context, const Table& table,
                                 const std::vector<FeatureColumn>& columns, const RowSet& rows,
                                 const Workers& workers) {
  std::vector<Field> fields(columns.size());
  for_each_feature(context, workers, columns.size(), [&](Range slice, size_t) {
    for (size_t feature = slice.begin; feature < slice.end; ++feature) {
      const Column& column = column_at(table, columns[feature].index);
      Field& field = fields[feature];
      field = columns[feature].categorical ? Field{column.name(), FieldType::kCategory}
                                           : infer_field(column, rows, workers);
      if (!field.is_categorical()) continue;
      // Beyond one byte's worth, categories too rare to learn from share the missing bin.
      LabelCounts counted = count_labels(column, rows, workers);
      const size_t fewest_rows = counted.size() > kByteCategories ? kFewestCategoryRows : 1;
      field.labels = commonest(std::move(counted), fewest_rows, kMostCategories);
    }
  });
  return fields;
}

std::vector<bool> unsplittable_features(const Schema& schema) {
  std::vector<bool> marks(schema.features.size());
  for (size_t feature = 0; feature < marks.size(); ++feature)
    marks[feature] = code_count(schema.features[feature]) > kMostCategories;
  for (const Derived& derived : schema.derived) {
    if (derived.kind == Derived::Kind::kLookup) marks[derived.source] = true;
  }
  return marks;
}

std::vector<FeatureBins> choose_bins(const Context& context, const Schema& schema,
                                     const std::vector<FieldReader>& readers, const RowSet& rows,
                                     const Targets& targets, size_t max_bin,
                                     const std::vector<bool>& unused) {
  Sample sample(rows, targets);
  if (std::any_of(readers.begin(), readers.end(), std::mem_fn(&FieldReader::is_sparse)))
    sample.positions = sample.rows.positions();
  std::vector<FeatureBins> bins(readers.size());
  std::vector<Scratch> scratch(context.threads());
  for_each_feature(context, targets.workers, bins.size(), [&](Range slice, size_t thread) {
    for (size_t feature = slice.begin; feature < slice.end; ++feature) {
      if (feature < unused.size() && unused[feature]) {
        bins[feature] = {.count = 2, .unused = true};
      } else if (feature < schema.features.size() && schema.features[feature].is_categorical()) {
        bins[feature] = {.categorical = true, .count = code_count(schema.features[feature]) + 1};
      } else {
        const std::span<const Keyed> distinct =
            distinct_values(readers[feature], sample, scratch[thread]);
        std::vector<double> edges =
            quantile_edges(distinct, bin_limit(distinct, sample.total_weight, max_bin));
        if (schema.float_edges) edges = float_edges(distinct, edges);
        const size_t count = edges.size() + 2;
        bins[feature] = {.count = count, .edges = std::move(edges)};
      }
    }
  });
  return bins;
}

}  // namespace gradfold

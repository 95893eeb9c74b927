#include "trees/binning.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/buffer.h"
#include "core/parallel.h"
#include "core/random.h"
#include "data/field_reader.h"
#include "data/table_access.h"

namespace gradfold {
namespace {

using kernels::Keyed;

constexpr size_t kSampleRows = size_t{1} << 18;
constexpr size_t kByteCategories = 255;
constexpr size_t kMostCategories = 65535;
constexpr size_t kFewestCategoryRows = 10;

// The rate halves until the sample fits. A sample at a lower rate is a subset of the one above, so
// parts of a table can be sampled apart and merged.
struct Sample {
  Sample(const RowSet& all, const Targets& targets) {
    double rate = 1;
    for (size_t expected = all.size(); expected > kSampleRows; expected /= 2) rate /= 2;
    const Random random(0, Purpose::kBinSample);
    rows = all.filter([&](size_t position) {
      const bool drawn = random.uniform(position) < rate;
      if (drawn && !targets.weights.empty()) weights.push_back(targets.weights[position]);
      return drawn;
    });
  }

  RowSet rows;
  std::vector<double> weights;
};

struct Scratch {
  Buffer<double> values;
  Buffer<Keyed> items;
};

// The sample's distinct values, ascending, each with its total weight.
std::span<const Keyed> distinct_values(const FieldReader& reader, const Sample& sample,
                                       Scratch& scratch) {
  auto& [values, items] = scratch;
  values.reset(sample.rows.size());
  items.reset(sample.rows.size());
  reader.read(sample.rows, 0, values);
  size_t present = 0;
  if (sample.weights.empty()) {
    for (const double value : values) {
      values[present] = value;
      present += std::isnan(value) ? 0 : 1;
    }
    kernels::sort_values({values.data(), present});
  } else {
    for (size_t i = 0; i < values.size(); ++i) {
      if (!std::isnan(values[i])) items[present++] = {.value = sample.weights[i], .key = values[i]};
    }
    kernels::sort_keyed({items.data(), present});
  }
  size_t distinct = 0;
  for (size_t i = 0; i < present; ++i) {
    const Keyed item = sample.weights.empty() ? Keyed{.value = 1, .key = values[i]} : items[i];
    if (distinct > 0 && items[distinct - 1].key == item.key) {
      items[distinct - 1].value += item.value;
    } else {
      items[distinct++] = item;
    }
  }
  return {items.data(), distinct};
}

// An edge e with low <= e < high, finite where it can be.
double edge_between(double low, double high) {
  const double middle = std::max(low / 2 + high / 2, std::numeric_limits<double>::lowest());
  return middle >= low && middle < high ? middle : low;
}

// Beyond one byte's worth, categories too rare to learn from share the missing bin.
std::vector<std::string> choose_categories(const Column& column, const RowSet& rows) {
  auto counted = count_labels(column, rows);
  std::sort(counted.begin(), counted.end());
  if (counted.size() > kByteCategories) {
    std::stable_sort(counted.begin(), counted.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    counted.resize(std::min(counted.size(), kMostCategories));
    std::erase_if(counted, [](const auto& label) { return label.second < kFewestCategoryRows; });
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
  for (const Keyed& item : distinct) light_weight += item.value;
  const double heavy = light_weight / static_cast<double>(max_bins);
  auto light_bins = static_cast<double>(max_bins);
  for (const Keyed& item : distinct) {
    if (item.value < heavy) continue;
    light_weight -= item.value;
    --light_bins;
  }

  // The share for a bin of light values is worked out again after each cut, from what is left.
  std::vector<double> edges;
  double share = light_weight / std::max(light_bins, 1.0);
  double held = 0;
  for (size_t i = 0; i + 1 < distinct.size() && edges.size() + 1 < max_bins; ++i) {
    const bool is_heavy = distinct[i].value >= heavy;
    const double next = distinct[i + 1].value;
    if (!is_heavy) held += distinct[i].value;
    const bool room_for_all = distinct.size() - i <= max_bins - edges.size();
    const bool full = next >= heavy ? held >= share / 2 : held + next / 2 >= share;
    if (!is_heavy && !full && !room_for_all) continue;
    edges.push_back(edge_between(distinct[i].key, distinct[i + 1].key));
    light_weight -= held;
    light_bins -= is_heavy ? 0 : 1;
    share = light_weight / std::max(light_bins, 1.0);
    held = 0;
  }
  return edges;
}

Binning choose_bins(const Context& context, const Table& table,
                    const std::vector<FeatureColumn>& columns, const RowSet& rows,
                    const Targets& targets, size_t max_bin) {
  const Sample sample(rows, targets);
  Binning binning{std::vector<Field>(columns.size()), std::vector<FeatureBins>(columns.size())};
  std::vector<Scratch> scratch(context.threads());
  for_each_task(context, columns.size(), [&](size_t feature, size_t worker) {
    const Column& column = column_at(table, columns[feature].index);
    Field& field = binning.fields[feature];
    field = columns[feature].categorical ? Field{column.name(), FieldType::kCategory}
                                         : infer_field(column, rows);
    if (field.is_categorical()) {
      field.labels = choose_categories(column, rows);
      binning.bins[feature] = {.categorical = true, .count = field.labels.size() + 1};
      return;
    }
    const FieldReader reader(table, columns[feature].index, field);
    std::vector<double> edges =
        quantile_edges(distinct_values(reader, sample, scratch[worker]), max_bin);
    const size_t count = edges.size() + 2;
    binning.bins[feature] = {.count = count, .edges = std::move(edges)};
  });
  return binning;
}

}  // namespace gradfold

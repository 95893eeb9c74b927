#include "dataset/binning.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "core/float_rounding.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/small_index.h"
#include "dataset/feature_lists.h"
#include "device/plugins.h"
#include "table/device_rows.h"

namespace gradfold {
namespace {

using kernels::Keyed;

constexpr size_t kSampleRows = size_t{1} << 18;

// A feature that is nearly always 0 has few rows to split, so those rows share bins by fours,
// unless min_data_in_bin says how they do.
constexpr double kSparseZeroFraction = 0.9;
constexpr size_t kSparseRowsPerBin = 4;
constexpr size_t kFewestSparseBins = 16;

// The rows that edges are chosen from. Each is drawn by its place among all workers' rows, at the
// rate that gives about `wanted` rows or, if that is 0, at one that halves until the sample fits.
struct Sample {
  Sample(const BinSource& source, size_t wanted) {
    const RowSet& all = source.rows;
    const size_t all_rows = source.workers.all_rows(all.size());
    double rate = 1;
    for (size_t expected = all_rows; expected > kSampleRows; expected /= 2) rate /= 2;
    if (wanted > 0) rate = static_cast<double>(wanted) / static_cast<double>(all_rows);
    const Random random(0, Purpose::kBinSample);
    std::vector<uint32_t> places;  // among `all`
    std::vector<uint32_t> drawn;
    source.workers.for_each_part({0, all.size()}, [&](Range run, size_t shift) {
      for (size_t position = run.begin; position < run.end; ++position) {
        if (random.uniform(position + shift) >= rate) continue;
        places.push_back(static_cast<uint32_t>(position));
        drawn.push_back(static_cast<uint32_t>(all[position]));
        if (!source.weights.empty()) weights.push_back(source.weights[position]);
      }
    });
    rows = RowSet(std::move(drawn));
    if (rows.size() == all.size()) rows = all;
    workers = source.workers.pick(places);
    weights = workers.gather(weights);
    total_weight = weights.empty() ? static_cast<double>(workers.all_rows(rows.size()))
                                   : std::accumulate(weights.begin(), weights.end(), 0.0);
  }

  // Fetches these rows alone of the features that lie on the context's device.
  void fetch(const Context& context, std::span<const FieldReader> readers) {
    std::vector<uint32_t> features;
    for (uint32_t feature = 0; feature < readers.size(); ++feature) {
      const Chunk* chunk = readers[feature].plain_chunk();
      if (chunk != nullptr && chunk->matrix != nullptr) features.push_back(feature);
    }
    if (features.empty() || device_of(context) == nullptr) return;
    DeviceJob job(*device_of(context));
    DeviceRows there(context, job, readers, features, rows);
    if (!there.are_in_place()) return;
    for (Column& column : there.fetch())
      fetched.emplace(&readers[features[fetched.size()]], std::move(column));
  }

  Sample without_weights() const {
    Sample plain = *this;
    plain.total_weight = static_cast<double>(weights.size());
    plain.weights.clear();
    return plain;
  }

  RowSet rows;
  Workers workers;
  std::vector<uint32_t> positions;  // of `rows`, if a feature is sparse
  std::vector<double> weights;      // of every worker's sampled rows
  double total_weight = 0;
  std::map<const FieldReader*, Column> fetched;
};

struct Scratch {
  std::vector<double> values;
  std::vector<double> weights;  // empty if all are 1
  std::vector<uint32_t> places;
  std::vector<Keyed> items;
};

// Reads the sample into the scratch, but for the rows that a sparse feature does not store. Returns
// their weight if they are zeros.
double read_sample(const FieldReader& reader, const Sample& sample, Scratch& scratch) {
  if (!reader.is_sparse()) {
    scratch.values.resize(sample.rows.size());
    if (const auto found = sample.fetched.find(&reader); found != sample.fetched.end()) {
      found->second.read(0, scratch.values);
    } else {
      reader.read(sample.rows, 0, scratch.values);
    }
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
  const bool has_zeros = scratch.places.size() < sample.rows.size() && reader.unstored_value() == 0;
  return has_zeros ? std::max(zeros, 0x1p-200) : 0;
}

// Lists the distinct values with their counts, without a sort. Returns false, and does nothing,
// unless they are all small whole numbers.
bool count_small_numbers(std::span<const double> values, std::vector<Keyed>& items) {
  SmallCounts counts(values.size());
  for (const double value : values) {
    if (!counts.add(value) && !std::isnan(value)) return false;
  }
  items.clear();
  counts.for_each([&](double value, size_t count) {
    items.push_back({.value = static_cast<double>(count), .key = value});
  });
  return true;
}

// Lists the scratch's distinct values in its items, each with its total weight.
void sort_and_merge(Scratch& scratch) {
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
}

// The sample's distinct values, ascending, each with its total weight.
std::span<const Keyed> distinct_values(const FieldReader& reader, const Sample& sample,
                                       Scratch& scratch) {
  const double zeros = read_sample(reader, sample, scratch);
  std::vector<Keyed>& items = scratch.items;
  if (!scratch.weights.empty() || !count_small_numbers(scratch.values, items))
    sort_and_merge(scratch);
  if (zeros == 0) return items;
  auto zero = std::partition_point(items.begin(), items.end(),
                                   [](const Keyed& item) { return item.key < 0; });
  if (zero == items.end() || zero->key != 0) zero = items.insert(zero, Keyed{});
  zero->value += zeros;
  return items;
}

// Format version 1 took each distinct value for one row, and a fit that goes on from it must too.
size_t bin_limit(std::span<const Keyed> distinct, const Sample& sample, size_t max_bin,
                 bool counts_repeats) {
  const auto zero = std::partition_point(distinct.begin(), distinct.end(),
                                         [](const Keyed& item) { return item.key < 0; });
  if (zero == distinct.end() || zero->key != 0 ||
      zero->value < kSparseZeroFraction * sample.total_weight)
    return max_bin;
  double repeats = 0;
  for (const Keyed& item : distinct) repeats += counts_repeats && item.key != 0 ? item.value : 0;
  if (!sample.weights.empty())
    repeats = repeats / sample.total_weight * static_cast<double>(sample.weights.size());
  const size_t rows = std::max(distinct.size(), static_cast<size_t>(repeats));
  return std::min(max_bin, std::max(kFewestSparseBins, rows / kSparseRowsPerBin));
}

// Quantile edges under min_data_in_bin. `counted` is `distinct` with rows in place of weights. From
// the lowest value up, a bin ends once it has `fewest_rows`. As in LightGBM, it may also end short
// at the highest value and on either side of 0, so that a rare flag can still split.
std::vector<double> edges_of_filled_bins(std::span<const Keyed> distinct,
                                         std::span<const Keyed> counted, size_t max_bin,
                                         size_t fewest_rows) {
  const auto fewest = static_cast<double>(fewest_rows);
  if (distinct.size() > max_bin) {
    double rows = 0;
    for (const Keyed& item : counted)
      rows += item.key == 0 ? std::min(item.value, fewest) : item.value;
    max_bin = std::clamp<size_t>(static_cast<size_t>(rows / fewest), 1, max_bin);
  }
  std::vector<double> kept;
  size_t next = 0;
  double held = 0;
  for (const double edge : quantile_edges(distinct, max_bin)) {
    for (; counted[next].key <= edge; ++next) held += counted[next].value;
    const bool borders_zero = counted[next - 1].key <= 0 && counted[next].key >= 0;
    if (held < fewest && !borders_zero) continue;
    kept.push_back(edge);
    held = 0;
  }
  return kept;
}

// An edge e with low <= e < high, finite where it can be.
double edge_between(double low, double high) {
  const double middle = std::max(low / 2 + high / 2, std::numeric_limits<double>::lowest());
  return middle >= low && middle < high ? middle : low;
}

// Adds light values to `held` for as long as the bin is short of its quota. Returns the next one.
size_t fill_bin(std::span<const Keyed> distinct, Range places, double quota, double& held) {
  double sum = held;
  size_t i = places.begin;
  for (; i < places.end && sum + distinct[i].value + distinct[i + 1].value / 2 < quota; ++i)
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

  // The quota for a bin of light values is worked out again after each cut, from what is left.
  std::vector<double> edges;
  double quota = light_weight / std::max(light_bins, 1.0);
  double held = 0;
  for (size_t i = 0; i + 1 < distinct.size() && edges.size() + 1 < max_bins; ++i) {
    if (heaviest < heavy)
      i = fill_bin(distinct, {i, distinct.size() - std::min(distinct.size(), max_bins)}, quota,
                   held);
    const bool is_heavy = distinct[i].value >= heavy;
    const double next = distinct[i + 1].value;
    if (!is_heavy) held += distinct[i].value;
    const bool room_for_all = distinct.size() - i <= max_bins - edges.size();
    const bool full = next >= heavy ? held >= quota / 2 : held + next / 2 >= quota;
    if (!is_heavy && !full && !room_for_all) continue;
    edges.push_back(edge_between(distinct[i].key, distinct[i + 1].key));
    light_weight -= held;
    light_bins -= is_heavy ? 0 : 1;
    quota = light_weight / std::max(light_bins, 1.0);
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

BinRules bin_rules(const TreeSpec& options, const Schema& schema) {
  BinRules rules{.max_bin = options.max_bin,
                 .as_version_1 = schema.trains_as_version_1(),
                 .min_data_in_bin = options.min_data_in_bin,
                 .sample_rows = options.subsample_for_bin};
  if (options.max_bin_by_feature->empty()) return rules;
  const FeatureList list{
      "max_bin_by_feature", "price:63", "a feature has from 2 to 65535 bins",
      [](double bins) { return bins >= 2 && bins <= UINT16_MAX && bins == std::floor(bins); }};
  for (const double bins :
       list.read(options.max_bin_by_feature, schema, static_cast<double>(rules.max_bin)))
    rules.max_bin_by_feature.push_back(static_cast<size_t>(bins));
  return rules;
}

std::vector<FeatureBins> choose_bins(const Context& context, const BinSource& source,
                                     std::span<const Field> fields,
                                     std::span<const FieldReader> readers, const BinRules& rules,
                                     const std::vector<bool>& unused) {
  Sample sample(source, rules.sample_rows);
  if (std::any_of(readers.begin(), readers.end(), std::mem_fn(&FieldReader::is_sparse)))
    sample.positions = sample.rows.positions();
  sample.fetch(context, readers);
  std::vector<FeatureBins> bins(readers.size());
  std::optional<Sample> unweighted;
  if (rules.min_data_in_bin > 0 && !sample.weights.empty()) unweighted = sample.without_weights();
  std::vector<Scratch> scratch(context.threads());
  std::vector<Scratch> counting_scratch(context.threads());
  for_each_feature(context, source.workers, bins.size(), [&](Range slice, size_t thread) {
    for (size_t feature = slice.begin; feature < slice.end; ++feature) {
      if (feature < unused.size() && unused[feature]) {
        bins[feature] = {.count = 2, .unused = true};
      } else if (feature < fields.size() && fields[feature].is_categorical()) {
        bins[feature] = {.categorical = true, .count = code_count(fields[feature]) + 1};
      } else {
        const std::span<const Keyed> distinct =
            distinct_values(readers[feature], sample, scratch[thread]);
        const std::span<const Keyed> counted =
            unweighted ? distinct_values(readers[feature], *unweighted, counting_scratch[thread])
                       : distinct;
        const size_t max_bin = feature < fields.size() ? rules.max_bin_of(feature) : rules.max_bin;
        std::vector<double> edges =
            rules.min_data_in_bin > 0
                ? edges_of_filled_bins(distinct, counted, max_bin, rules.min_data_in_bin)
                : quantile_edges(distinct,
                                 bin_limit(distinct, sample, max_bin, !rules.as_version_1));
        if (!rules.as_version_1) edges = float_edges(distinct, edges);
        const size_t count = edges.size() + 2;
        bins[feature] = {.count = count, .edges = std::move(edges)};
      }
    }
  });
  return bins;
}

}  // namespace gradfold

#include "dataset/bin_store.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/hash.h"
#include "dataset/device_bins.h"

namespace gradfold {
namespace {

uint64_t key_of(const BinSource& source, const BinRules& rules) {
  const std::array<size_t, 5> numbers{source.rows.size(), rules.max_bin, rules.as_version_1,
                                      rules.min_data_in_bin, rules.sample_rows};
  return Hash()
      .add(numbers)
      .add(rules.max_bin_by_feature)
      .add(source.rows.list())
      .add(source.weights)
      .value;
}

// A notation counts by its address, which is that of its column's unless a model brought its own.
uint64_t key_of(const Field& field) {
  const std::array<size_t, 4> numbers{
      static_cast<size_t>(field.type), field.ordered,
      field.foreign != ForeignRules{.missing = field.foreign.missing},
      reinterpret_cast<size_t>(field.notation.get())};
  Hash hash = Hash().add(field.name).add(numbers);
  if (const std::optional<Interval>& missing = field.foreign.missing)
    hash.add(std::array{missing->low, missing->high});
  for (const std::string& label : field.labels) hash.add(label);
  return hash.value;
}

// Derived features, which have no fields, are appended to the others on the host.
BinnedTable bin_table(const Context& context, const BinSource& source,
                      std::span<const Field> fields, std::span<const FieldReader> readers,
                      const std::vector<FeatureBins>& bins, bool spills) {
  if (!fields.empty() && !spills && source.workers.is_alone()) {
    if (auto made = DeviceBins::make(context, readers, bins, source.rows))
      return {std::move(made), bins, source.rows.size()};
  }
  return {context, readers, bins, source.rows, spills};
}

}  // namespace

BinnedFeatures::BinnedFeatures(const Context& context, const BinSource& source,
                               std::span<const Field> fields, std::span<const FieldReader> readers,
                               const BinRules& rules, const std::vector<bool>& unused)
    : bins(choose_bins(context, source, fields, readers, rules, unused)),
      table(bin_table(context, source, fields, readers, bins, rules.spills)),
      splittable(table.varying_features(source.workers)) {}

void BinnedFeatures::append(const BinnedFeatures& more) {
  for (const size_t feature : more.splittable) splittable.push_back(bins.size() + feature);
  bins.insert(bins.end(), more.bins.begin(), more.bins.end());
  table.append(more.table);
}

BinStore::BinStore(BinSource source, std::shared_ptr<const BinnedFeatures> ready)
    : source_(std::move(source)) {
  if (ready) kept_.push_back(std::move(ready));
}

std::shared_ptr<const BinnedFeatures> BinStore::get(const Context& context, const Schema& schema,
                                                    const BinRules& rules, std::vector<bool> unused,
                                                    size_t fewest_entries) {
  const size_t count = schema.features.size();
  const std::vector<FieldReader> readers =
      feature_readers(*source_.table, schema, source_.set_aside);
  unused.resize(count);
  std::vector<uint64_t> keys(count);  // 0 for a feature that is unused
  for (size_t feature = 0; feature < count; ++feature) {
    if (readers[feature].is_sparse() && readers[feature].stored_count() < fewest_entries)
      unused[feature] = true;
    if (!unused[feature]) keys[feature] = key_of(schema.features[feature]);
  }
  // Workers must agree on whether to bin, so the key holds every worker's rows.
  const uint64_t source_key = source_.workers.sum(key_of(source_, rules));
  const auto serves = [](uint64_t kept, uint64_t wanted) { return wanted == 0 || kept == wanted; };
  for (const std::shared_ptr<const BinnedFeatures>& kept : kept_) {
    if (kept->source_key != source_key || !std::ranges::equal(kept->feature_keys, keys, serves))
      continue;
    if (kept->feature_keys == keys) return kept;
    const auto fewer = std::make_shared<BinnedFeatures>(*kept);
    std::erase_if(fewer->splittable, [&](size_t feature) { return unused[feature]; });
    for (size_t feature = 0; feature < count; ++feature)
      fewer->bins[feature].unused = unused[feature];
    return fewer;
  }
  const auto made = std::make_shared<BinnedFeatures>(
      context, source_, schema.features, std::span(readers).first(count), rules, unused);
  made->source_key = source_key;
  made->feature_keys = std::move(keys);
  return kept_.emplace_back(made);
}

}  // namespace gradfold

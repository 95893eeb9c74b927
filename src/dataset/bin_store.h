// Bins a table's features once, for all the runs that train on its rows or on some of them.
#pragma once

#include <memory>
#include <vector>

#include "dataset/binned_table.h"

namespace gradfold {

// Every feature's bins, and each row's place in them.
struct BinnedFeatures {
  // `fields` are those of the first readers; any others read numbers. `unused` may be empty.
  BinnedFeatures(const Context& context, const BinSource& source, std::span<const Field> fields,
                 std::span<const FieldReader> readers, const BinRules& rules,
                 const std::vector<bool>& unused = {});

  // Adds more features of the same rows, without copying their rows' bins.
  void append(const BinnedFeatures& more);

  std::vector<FeatureBins> bins;
  BinnedTable table;
  std::vector<size_t> splittable;  // the features in use whose rows are not all in one bin
  // Hashes of all that decided the bins: the rows and the rules, and how each feature was read.
  uint64_t source_key = 0;
  std::vector<uint64_t> feature_keys;
};

class BinStore {
 public:
  // `ready`, if given, must be of the same table. It serves wherever binning would give the same.
  explicit BinStore(BinSource source, std::shared_ptr<const BinnedFeatures> ready = nullptr);

  const BinSource& source() const { return source_; }

  // The schema's features, without the derived ones. `unused` is by feature, or empty. A sparse
  // feature that stores fewer than `fewest_entries` values is unused too.
  std::shared_ptr<const BinnedFeatures> get(const Context& context, const Schema& schema,
                                            const BinRules& rules, std::vector<bool> unused = {},
                                            size_t fewest_entries = 0);

 private:
  BinSource source_;
  std::vector<std::shared_ptr<const BinnedFeatures>> kept_;
};

}  // namespace gradfold

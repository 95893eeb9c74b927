#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "gradfold/api.h"
#include "gradfold/context.h"
#include "gradfold/options.h"
#include "gradfold/table.h"

namespace gradfold {

struct DatasetState;

/// A table whose features are binned once, for many fits of trees. A fit gives the same model bytes
/// as on the table. It never changes, so any number of fits may use it at once; copies share it.
class GRADFOLD_API Dataset {
 public:
  /// `options` name the target, and may set the other columns' roles and the options of bins:
  /// `max_bin`, `max_bin_by_feature`, `min_data_in_bin`, `subsample_for_bin` and `zero_as_missing`.
  /// With `memory`, the bins lie on disk. Every fit takes these options unless it sets its own.
  /// Memory that the table views must outlive the dataset, and stay as it is. Throws if the target
  /// is absent, or an option is wrong.
  Dataset(const Context& context, const Table& table, const Options& options);

  /// Counts the rows that have a target, and a weight above 0.
  std::size_t rows() const noexcept;
  /// Returns the names of the columns that are features.
  const std::vector<std::string>& feature_names() const noexcept;

 private:
  friend struct Internals;
  std::shared_ptr<const DatasetState> state_;
};

}  // namespace gradfold

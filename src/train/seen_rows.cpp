#include "train/seen_rows.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/parallel.h"
#include "core/random.h"
#include "table/label_matcher.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kHashedAtOnce = 8192;
constexpr double kSampledRows = 2048;
constexpr size_t kColumnsInFirstLook = 4;

// A hash of each of a set's rows, over its targets and the columns added so far. It is a sum to
// which a zero adds nothing, so a sparse column costs what it stores.
class RowHashes {
 public:
  RowHashes(const Context& context, const LabelledRows& set)
      : context_(context), set_(set), hashes_(set.rows.size()) {
    for (size_t target = 0; target < set.targets.columns; ++target) {
      const double* values = set.targets.column(target);
      for (size_t row = 0; row < hashes_.size(); ++row) hashes_[row] += of_number(values[row]);
      ++seed_;
    }
  }

  void add_column(size_t index) {
    const Column& column = column_at(*set_.table, index);
    if (column.images() != nullptr) {
      add_images(*column.images());
    } else if (column.type() == ColumnType::kList) {
      add_dense(column.joined_lists());
    } else if (column.stored_rows()) {
      add_sparse(column);
    } else if (column.type() != ColumnType::kUnreadable) {
      add_dense(column);
    }
    ++seed_;
  }

  const std::vector<uint64_t>& own() const { return hashes_; }

  uint64_t total() const {
    return set_.targets.workers.sum(std::accumulate(hashes_.begin(), hashes_.end(), uint64_t{0}));
  }

  // The hashes of a sample of all workers' rows, which does not depend on who holds them.
  std::vector<uint64_t> sample(uint64_t draw) const {
    const Random random(0, Purpose::kHoldOut, draw);
    const double rate = kSampledRows / static_cast<double>(set_.targets.all_rows());
    std::vector<uint64_t> drawn;
    set_.targets.workers.for_each_part({0, hashes_.size()}, [&](Range run, size_t shift) {
      for (size_t row = run.begin; row < run.end; ++row) {
        if (random.uniform(row + shift) < rate) drawn.push_back(hashes_[row]);
      }
    });
    return set_.targets.workers.pool(std::move(drawn));
  }

 private:
  uint64_t of_number(double value) const {
    const auto rounded = static_cast<float>(value);
    const uint32_t bits = std::isnan(value) ? UINT32_MAX : std::bit_cast<uint32_t>(rounded);
    return rounded == 0 ? 0 : XXH3_64bits_withSeed(&bits, sizeof bits, seed_);
  }

  // Another container may hold as a number what this one holds as text.
  uint64_t of_label(const std::string& label) const {
    const double number = label_value(label);
    if (!std::isnan(number)) return of_number(number);
    return XXH3_64bits_withSeed(label.data(), label.size(), seed_);
  }

  void add_dense(const Column& column) {
    std::vector<uint64_t> by_code;
    by_code.reserve(column.labels().size());
    for (const std::string& label : column.labels()) by_code.push_back(of_label(label));
    for_each_slice(context_, hashes_.size(), kHashedAtOnce, [&](Range rows, size_t) {
      std::vector<double> values(rows.size());
      set_.rows.read(column, rows.begin, values);
      for (size_t i = 0; i < values.size(); ++i) {
        hashes_[rows.begin + i] += by_code.empty() || std::isnan(values[i])
                                       ? of_number(values[i])
                                       : by_code[static_cast<size_t>(values[i])];
      }
    });
  }

  void add_sparse(const Column& column) {
    if (positions_.empty()) positions_ = set_.rows.positions();
    const std::span<const uint32_t> rows = *column.stored_rows();
    std::vector<double> values(rows.size());
    column.read_stored(values);
    for (size_t i = 0; i < rows.size() && rows[i] < positions_.size(); ++i) {
      if (positions_[rows[i]] != RowSet::kAbsent)
        hashes_[positions_[rows[i]]] += of_number(values[i]);
    }
  }

  void add_images(const Images& images) {
    for_each_slice(context_, hashes_.size(), 64, [&](Range rows, size_t) {
      std::vector<float> pixels(images.shape.size());
      for (size_t row = rows.begin; row < rows.end; ++row) {
        images.read(set_.rows[row], images.shape.channels, 0, 1, pixels.data());
        hashes_[row] += XXH3_64bits_withSeed(pixels.data(), pixels.size() * sizeof(float), seed_);
      }
    });
  }

  const Context& context_;
  const LabelledRows& set_;
  std::vector<uint64_t> hashes_;
  std::vector<uint32_t> positions_;
  uint64_t seed_ = 0;
};

// Each feature's column in the training table and in the set: by name, or in order if no name is
// shared. A feature that the set lacks is passed over, and reported when the set is read.
std::vector<std::pair<size_t, size_t>> pair_columns(const LabelledRows& set,
                                                    const LabelledRows& training,
                                                    const std::vector<FeatureColumn>& features) {
  const std::vector<size_t> set_aside = set.columns.indices();
  std::vector<size_t> in_order;
  std::vector<std::string> names;
  for (size_t column = 0; column < column_count(*set.table); ++column) {
    if (std::ranges::find(set_aside, column) != set_aside.end()) continue;
    in_order.push_back(column);
    names.push_back(column_at(*set.table, column).name());
  }
  std::vector<std::string> wanted(features.size());
  for (size_t place = 0; place < features.size(); ++place)
    wanted[place] = column_at(*training.table, features[place].index).name();
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t place = 0; const std::optional<size_t> match : match_names(wanted, names)) {
    if (match) pairs.emplace_back(features[place].index, in_order[*match]);
    ++place;
  }
  if (!pairs.empty() || in_order.size() != features.size()) return pairs;
  for (size_t place = 0; place < features.size(); ++place)
    pairs.emplace_back(features[place].index, in_order[place]);
  return pairs;
}

// Counts of rows, by how many training rows are equal to them.
struct Matches {
  double rows = 0;
  double with_none = 0;
  double with_one = 0;
};

Matches count_matches(const std::vector<uint64_t>& sample, const RowHashes& training,
                      const Workers& workers) {
  std::unordered_map<uint64_t, size_t> counts(4 * sample.size());
  for (const uint64_t hash : sample) counts.emplace(hash, 0);
  for (const uint64_t hash : training.own()) {
    if (const auto found = counts.find(hash); found != counts.end()) ++found->second;
  }
  std::vector<size_t> own;
  own.reserve(sample.size());
  for (const uint64_t hash : sample) own.push_back(counts[hash]);
  // Each worker's counts, one worker after another.
  const std::vector<size_t> all = workers.pool(std::move(own));
  Matches matches{static_cast<double>(sample.size())};
  for (size_t row = 0; row < sample.size(); ++row) {
    size_t equal = 0;
    for (size_t at = row; at < all.size(); at += sample.size()) equal += all[at];
    matches.with_none += equal == 0 ? 1 : 0;
    matches.with_one += equal == 1 ? 1 : 0;
  }
  return matches;
}

}  // namespace

bool repeats_training_rows(const Context& context, const LabelledRows& set,
                           const LabelledRows& training,
                           const std::vector<FeatureColumn>& features) {
  const std::vector<std::pair<size_t, size_t>> pairs = pair_columns(set, training, features);
  if (pairs.empty()) return false;
  const Workers& workers = training.targets.workers;
  RowHashes trained(context, training);
  RowHashes given(context, set);
  // A few columns are enough to show that most sets are new.
  Matches found;
  for (size_t done = 0, end = kColumnsInFirstLook; done < pairs.size(); end *= 4) {
    for (; done < std::min(end, pairs.size()); ++done) {
      trained.add_column(pairs[done].first);
      given.add_column(pairs[done].second);
    }
    found = count_matches(given.sample(3), trained, workers);
    if (2 * found.with_none >= found.rows) return false;
  }
  if (set.targets.all_rows() == training.targets.all_rows() && given.total() == trained.total())
    return true;

  // A fresh row is unlike every training row about as often as a training row is unlike all the
  // others (Good and Turing). The set must fall short of that by half, and by more than chance.
  const Matches own = count_matches(trained.sample(4), trained, workers);
  const double unique = own.with_one / own.rows;
  const double expected = unique * found.rows;
  const double variance = 1 + (1 - unique) * expected * (1 + 4 * found.rows / own.rows);
  return 2 * found.with_none < expected && 2 * found.with_one > expected &&
         expected - found.with_none > 4 * std::sqrt(variance);
}

}  // namespace gradfold

#include "model/held_out_errors.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"

namespace gradfold {
namespace {

constexpr size_t kFewestBandRows = 300;
constexpr size_t kMostBands = 8;
constexpr size_t kMostBandErrors = 999;

// Evenly spaced ranks of the errors, so that each keeps the fraction of the rows that lies beyond
// it, or a smaller one.
std::vector<double> thinned(std::vector<double> errors) {
  std::ranges::sort(errors);
  if (errors.size() <= kMostBandErrors) return errors;
  std::vector<double> kept(kMostBandErrors);
  for (size_t rank = 1; 2 * rank <= kMostBandErrors + 1; ++rank) {
    const size_t place = rank * (errors.size() + 1) / (kMostBandErrors + 1);
    kept[kMostBandErrors - rank] = errors[errors.size() - place];
    kept[rank - 1] = errors[place - 1];
  }
  return kept;
}

}  // namespace

HeldOutErrors::HeldOutErrors(std::span<const double> predictions, std::span<const double> targets) {
  std::vector<std::pair<double, double>> rows;
  for (size_t row = 0; row < predictions.size(); ++row) {
    if (const double error = targets[row] - predictions[row]; std::isfinite(error))
      rows.emplace_back(predictions[row], error);
  }
  std::ranges::sort(rows);
  const size_t band_rows = std::max(kFewestBandRows, rows.size() / kMostBands);
  std::vector<double> errors;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (errors.size() >= band_rows && rows.size() - row >= kFewestBandRows &&
        rows[row].first > rows[row - 1].first) {
      edges.push_back(rows[row].first);
      bands.push_back(thinned(std::exchange(errors, {})));
    }
    errors.push_back(rows[row].second);
  }
  if (!errors.empty()) bands.push_back(thinned(std::move(errors)));
}

void HeldOutErrors::check() const {
  const auto ascends = [](const std::vector<double>& numbers) {
    return std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }) &&
           std::ranges::is_sorted(numbers);
  };
  if (edges.size() + 1 != std::max<size_t>(bands.size(), 1) || !ascends(edges) ||
      !std::ranges::all_of(bands, ascends))
    fail("the model's held-out errors are not in order");
}

std::vector<double> HeldOutErrors::intervals(std::span<const double> predictions,
                                             double coverage) const {
  if (!(coverage > 0 && coverage < 1))
    fail_usage("the coverage of an interval must lie between 0 and 1, as 0.9 does; got {}",
               coverage);
  if (bands.empty()) {
    fail_usage(
        "intervals need the held-out errors that an automatic fit of one amount keeps; train with "
        "n_estimators unset, on at least 50 rows, and with any init_score as a column");
  }
  std::vector<std::pair<double, double>> reaches;
  for (const std::vector<double>& errors : bands) {
    // A new error is as likely to fall in any one of the gaps between these.
    const auto gaps = static_cast<double>(errors.size() + 1);
    const auto outside = static_cast<size_t>(gaps * (1 - coverage) / 2 + 1e-9);
    if (outside == 0 || outside > errors.size()) {
      fail_usage("the model keeps too few held-out errors for a coverage of {}; ask for {} or less",
                 coverage, std::floor(1000 * (gaps - 2) / gaps) / 1000);
    }
    reaches.emplace_back(errors[outside - 1], errors[errors.size() - outside]);
  }
  std::vector<double> ends;
  for (const double prediction : predictions) {
    const auto [below, above] =
        reaches[std::ranges::upper_bound(edges, prediction) - edges.begin()];
    ends.insert(ends.end(), {prediction + below, prediction + above});
  }
  return ends;
}

}  // namespace gradfold

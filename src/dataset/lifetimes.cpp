#include "dataset/lifetimes.h"

#include <string_view>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "table/table_access.h"

namespace gradfold {

void to_lifetimes(const Table& table, const RowSet& rows, TargetRange::Form form,
                  Targets& targets) {
  const bool has_bounds = form == TargetRange::Form::kBoundedTime;
  const size_t count = rows.size();
  const size_t columns = has_bounds ? 3 : 2;
  std::vector<double> values(columns * count);
  for (size_t row = 0; row < count; ++row) {
    const double first = targets.values[row];
    const double second = targets.column(1)[row];
    const auto require = [&](bool holds, std::string_view what, double value,
                             std::string_view rule) {
      if (!holds)
        fail("{}: the {} is {}, but must be {}", describe_row(table, rows[row]), what, value, rule);
    };
    Lifetime life = lifetime_of(targets, row);
    if (targets.columns == 1) {
      require(life.lower <= kLargestTarget, "time", first, "a finite number within ±1e+18");
      require(first != 0 || !has_bounds, "time", first, "above 0, or below 0 if it is censored");
    } else if (has_bounds) {
      require(first >= 0 && first <= kLargestTarget, "lower bound", first, "from 0 to 1e+18");
      require(second >= first && second > 0 && (second <= kLargestTarget || std::isinf(second)),
              "upper bound", second,
              "above 0 and from the lower bound to 1e+18, or inf if the row is censored: aft takes "
              "two bounds, and not a time and an event");
      life = {first, second};
    } else {
      require(first >= 0 && first <= kLargestTarget, "time", first, "from 0 to 1e+18");
      require(second == 0 || second == 1, "event", second,
              "1, or 0 if the row is censored: cox takes the time and then the event");
    }
    values[row] = life.lower;
    values[count + row] = life.has_ended() ? 1 : 0;
    if (has_bounds) values[2 * count + row] = life.has_ended() ? life.upper : life.lower;
  }
  targets.values = std::move(values);
  targets.columns = columns;
}

void require_events(const Targets& targets) {
  bool has_event = false;
  for (size_t row = 0; row < targets.rows() && !has_event; ++row)
    has_event = lifetime_of(targets, row).has_ended();
  if (!targets.workers.any(has_event)) {
    fail(
        "every training row is censored, so there is nothing to learn; an event is a time above 0, "
        "or in a second target column a 1 for cox and a finite bound for aft");
  }
}

}  // namespace gradfold

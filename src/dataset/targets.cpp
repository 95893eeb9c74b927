#include "dataset/targets.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/exact_sum.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "dataset/lifetimes.h"
#include "kernels/sort.h"
#include "table/field_reader.h"
#include "table/table_access.h"
#include "table/totals.h"

namespace gradfold {
namespace {

// Returns the values as (columns, rows).
std::vector<double> read_planes(const Table& table, const std::vector<size_t>& columns,
                                const RowSet& rows, const Field& field = {}) {
  std::vector<double> values(columns.size() * rows.size());
  for (size_t index = 0; index < columns.size(); ++index) {
    FieldReader(table, columns[index], field)
        .read(rows, 0, std::span(values).subspan(index * rows.size(), rows.size()));
  }
  return values;
}

std::string value_as_text(const Column& column, size_t row) {
  double value = 0;
  column.read(row, {&value, 1});
  return column.text_of(value);
}

std::vector<size_t> find_targets(const Table& table, const std::vector<std::string>& names,
                                 const FitSpec& options, const std::vector<std::string>& usual) {
  std::vector<size_t> targets;
  if (options.columns.target.is_set()) {
    for (const std::string& name : target_names(names, *options.columns.target))
      targets.push_back(require_name(names, name, "target"));
    return targets;
  }
  if (!usual_target(table).empty()) return {*find_name(names, usual_target(table))};
  if (usual.empty())
    fail_usage("say which column to predict with --target; {}", suggest("", names));
  for (const std::string& name : usual) {
    if (const auto found = find_name(names, name)) {
      targets.push_back(*found);
    } else if (!names.empty() && column_at(table, 0).images() != nullptr) {
      if (names.size() == 2) return {1};  // the labels, whatever they were called
      fail("{} has no labels; give them with --labels or --valid-labels, or as subfolders",
           describe_table(table));
    } else {
      fail("{} has no column {} with the true values; name theirs with --target",
           describe_table(table), quote(name));
    }
  }
  return targets;
}

void check_present(const Table& table, const std::vector<size_t>& columns, const RowSet& rows,
                   std::span<const double> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    fail("{}: column {} is {}, but every row needs a finite value there",
         describe_row(table, rows[i % rows.size()]),
         quote(column_at(table, columns[i / rows.size()]).name()), values[i]);
  }
}

// For each row, a number that is the same for the rows of one group, on every worker.
std::vector<double> group_keys(const Table& table, size_t index, const RowSet& rows,
                               const Workers& workers) {
  const std::optional<Column> exact = column_at(table, index).exact_labels();
  const Column& column = exact ? *exact : column_at(table, index);
  std::vector<double> keys(rows.size());
  rows.read(column, 0, keys);
  check_present(table, {index}, rows, keys);
  if (!workers.any(column.has_labels() && rows.size() > 0)) return keys;
  Field groups{.name = column.name(), .type = FieldType::kCategory};
  for (auto& [label, count] : count_labels(column, rows, workers))
    groups.labels.push_back(std::move(label));
  return read_planes(table, {index}, rows, groups);
}

}  // namespace

std::vector<size_t> TargetColumns::indices() const {
  std::vector<size_t> all = targets;
  if (weight) all.push_back(*weight);
  if (group) all.push_back(*group);
  if (position) all.push_back(*position);
  if (time && !time_is_feature) all.push_back(*time);
  all.insert(all.end(), offsets.begin(), offsets.end());
  return all;
}

TargetColumns find_target_columns(const Table& table, const FitSpec& options,
                                  const std::vector<std::string>& usual, bool needs_group) {
  const std::vector<std::string> names = table.names();
  TargetColumns columns{find_targets(table, names, options, usual)};
  needs_group = needs_group || is_ranking(*options.loss.objective);
  if (options.columns.weight.is_set())
    columns.weight = require_name(names, *options.columns.weight, "weight");
  if (options.columns.group.is_set()) {
    columns.group = require_name(names, *options.columns.group, "group");
  } else if (needs_group) {
    columns.group = find_name(names, "qid");
  }
  if (needs_group && !columns.group) {
    fail_usage(
        "ranking needs each row's query, and {} has no column qid; name one with group (--group)",
        describe_table(table));
  }
  for (const std::string& name : offset_names(options.columns))
    columns.offsets.push_back(require_name(names, name, "init_score"));
  if (options.columns.position.is_set())
    columns.position = require_name(names, *options.columns.position, "position");
  columns.keeps_totals = options.reading.keep_totals;
  columns.holds_bounds = *options.loss.objective == "aft" && columns.targets.size() == 2;
  std::vector<size_t> all = columns.indices();
  std::sort(all.begin(), all.end());
  if (const auto twice = std::adjacent_find(all.begin(), all.end()); twice != all.end()) {
    fail_usage(
        "column {} is named twice: a target cannot also be the weight, the group or an offset{}",
        quote(names[*twice]), columns.position == *twice ? ", nor the position" : "");
  }
  return columns;
}

std::vector<double> read_finite(const Table& table, const std::vector<size_t>& columns,
                                const RowSet& rows) {
  std::vector<double> values = read_planes(table, columns, rows);
  check_present(table, columns, rows, values);
  return values;
}

Groups::Groups(std::span<const double> keys) : rows(keys.size()) {
  std::unordered_map<double, uint32_t> numbers;
  for (const double key : keys)
    of_row.push_back(numbers.try_emplace(key, numbers.size()).first->second);
  offsets.assign(numbers.size() + 1, 0);
  for (const uint32_t group : of_row) ++offsets[group + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<uint32_t> next = offsets;
  for (uint32_t row = 0; row < of_row.size(); ++row) rows[next[of_row[row]]++] = row;
}

Targets Targets::pick(std::span<const uint32_t> picked) const {
  const auto from = [&](const auto& planes) {
    std::vector<double> kept;
    for (size_t first = 0; first < planes.size(); first += rows()) {
      for (const uint32_t row : picked) kept.push_back(planes[first + row]);
    }
    return kept;
  };
  Targets some{from(values), from(weights), columns, from(offsets), {}, workers.pick(picked)};
  some.set_groups(workers.is_alone() ? from(groups.of_row) : from(group_keys));
  some.positions = from(positions);
  some.times = from(times);
  return some;
}

void Targets::set_groups(std::vector<double> keys) {
  groups = Groups(keys);
  if (workers.is_alone()) return;
  std::vector<double> distinct(groups.count());
  for (size_t group = 0; group < distinct.size(); ++group)
    distinct[group] = keys[groups[group].front()];
  distinct = workers.pool(std::move(distinct));
  std::sort(distinct.begin(), distinct.end());
  cuts_groups = std::adjacent_find(distinct.begin(), distinct.end()) != distinct.end();
  group_keys = std::move(keys);
}

double Targets::mean_weight() const {
  ExactMean mean;
  for (const double weight : weights) mean.add(weight, 1);
  return is_weighted() ? workers.merged(mean).value() : 1;
}

const Targets& Targets::whole() const {
  if (workers.is_alone()) return *this;
  if (!kept_whole) {
    Targets all{workers.gather(values), workers.gather(weights), columns, workers.gather(offsets),
                Groups(workers.gather(group_keys))};
    all.times = workers.gather(times);
    kept_whole = std::make_shared<const Targets>(std::move(all));
  }
  return *kept_whole;
}

const std::vector<uint32_t>& Targets::order() const {
  if (kept_order) return *kept_order;
  std::vector<kernels::Keyed> items(rows());
  for (size_t row = 0; row < items.size(); ++row)
    items[row] = {.value = static_cast<double>(row), .key = values[row]};
  kernels::sort_keyed(items);
  std::vector<uint32_t> sorted(items.size());
  for (size_t place = 0; place < items.size(); ++place)
    sorted[place] = static_cast<uint32_t>(items[place].value);
  kept_order = std::make_shared<const std::vector<uint32_t>>(std::move(sorted));
  return *kept_order;
}

void add_offsets(const Targets& targets, std::span<double> raw) {
  if (targets.offsets.empty()) return;
  if (targets.offsets.size() != raw.size()) {
    fail_usage("init_score has {}, but needs one for each of the model's {}",
               count_of(targets.offsets.size() / targets.rows(), "column"),
               count_of(raw.size() / targets.rows(), "raw score"));
  }
  for (size_t i = 0; i < raw.size(); ++i) raw[i] += targets.offsets[i];
}

RowSet usable_rows(const Context& context, const Table& table, const TargetColumns& columns) {
  const RowSet all = owned_rows(table);
  const Workers workers = workers_of(context, table, all);
  std::vector<bool> absent(all.size());
  std::vector<double> values(all.size());
  std::vector<std::string> lacking;
  const std::vector<bool> is_total =
      columns.keeps_totals ? std::vector<bool>(all.size())
                           : mark_totals(context, table, all, columns.targets.front());
  for (const size_t index : columns.targets) {
    const Column& target = column_at(table, index);
    all.read(target, 0, values);
    bool lacks = false;
    for (size_t row = 0; row < all.size(); ++row) {
      if (!std::isnan(values[row])) continue;
      if (columns.holds_bounds) {
        fail(
            "{}: the bound {} is missing; write 0 for no lower bound and inf for no upper one, or "
            "remove the row",
            describe_row(table, all[row]), quote(target.name()));
      }
      if (table_file(table).empty()) {
        fail("{}: the target {} is missing (NaN); remove the row or give it a value",
             describe_row(table, all[row]), quote(target.name()));
      }
      absent[row] = lacks = true;
    }
    if (workers.any(lacks)) lacking.push_back(quote(target.name()));
  }
  const size_t missing = workers.sum(std::count(absent.begin(), absent.end(), true));
  const std::vector<double> weights =
      columns.weight ? read_planes(table, {*columns.weight}, all) : std::vector<double>();
  RowSet kept = all.filter([&](size_t row) {
    if (absent[row] || is_total[row]) return false;
    if (weights.empty()) return true;
    if (!(weights[row] >= 0 && weights[row] <= kLargestTarget)) {
      fail("{}: the weight is {}, but must be a number from 0 to {}", describe_row(table, all[row]),
           weights[row], kLargestTarget);
    }
    return weights[row] > 0;
  });
  if (const size_t rows = workers.all_rows(all.size()); !workers.any(kept.size() > 0)) {
    fail("{} has no rows{}", describe_table(table),
         rows == 0         ? ""
         : missing == rows ? " with a value in the target column"
                           : " to use: every weight is zero");
  }
  if (missing > 0) {
    note(context, fmt::format("left out {} of {} with no {}", count_of(missing, "row"),
                              describe_table(table), join(lacking, " or ")));
  }
  return kept;
}

std::vector<double> read_weights(const Table& table, const TargetColumns& columns,
                                 const RowSet& rows, const Workers& workers) {
  std::vector<double> weights;
  if (columns.weight) weights = read_planes(table, {*columns.weight}, rows);
  if (!workers.any(std::ranges::any_of(weights, [](double weight) { return weight != 1; })))
    return {};
  return weights;
}

std::vector<double> read_positions(const Table& table, size_t column, const RowSet& rows,
                                   const Workers& workers) {
  std::vector<double> keys = group_keys(table, column, rows, workers);
  for (size_t row = 0; row < keys.size(); ++row) {
    if (keys[row] == std::floor(keys[row])) continue;
    fail("{}: the position is {}, but must be a whole number or a label",
         describe_row(table, rows[row]), keys[row]);
  }
  const auto distinct = [](std::vector<double> values) {
    kernels::sort_values(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    return values;
  };
  const std::vector<double> known = distinct(workers.pool(distinct(keys)));
  for (double& key : keys)
    key = static_cast<double>(std::ranges::lower_bound(known, key) - known.begin());
  return keys;
}

std::vector<double> read_times(const Table& table, size_t column, const RowSet& rows,
                               const Workers& workers) {
  const Field field = infer_field(column_at(table, column), rows, workers);
  if (field.type != FieldType::kNumber && field.type != FieldType::kTimestamp)
    fail("time names the column {}, which must hold dates or numbers", quote(field.name));
  std::vector<double> times = read_planes(table, {column}, rows, field);
  check_present(table, {column}, rows, times);
  return times;
}

Targets read_targets(const Table& table, const TargetColumns& columns, const Field& target,
                     const RowSet& rows, const TargetRange& range, const Workers& workers) {
  const std::vector<size_t>& sources = columns.targets;
  Targets targets{read_planes(table, sources, rows, target),
                  read_weights(table, columns, rows, workers),
                  sources.size(),
                  read_finite(table, columns.offsets, rows),
                  {},
                  workers};
  const bool is_plain = range.form == TargetRange::Form::kPlain;
  if (!is_plain) to_lifetimes(table, rows, range.form, targets);
  for (size_t i = 0; is_plain && i < targets.values.size(); ++i) {
    const double value = targets.values[i];
    if (value >= range.low && value <= range.high && (!range.whole || value == std::floor(value)))
      continue;
    const size_t row = rows[i % rows.size()];
    const std::string text = value_as_text(column_at(table, sources[i / rows.size()]), row);
    if (!target.labels.empty()) {
      fail("{}: the label {} is not a class of the training data; {}", describe_row(table, row),
           quote(text), suggest(text, target.labels));
    }
    fail("{}: the target is {}, but must be {}; remove or rescale it", describe_row(table, row),
         quote(text), range.description);
  }
  if (columns.time) targets.times = read_times(table, *columns.time, rows, workers);
  if (columns.group) targets.set_groups(group_keys(table, *columns.group, rows, workers));
  return targets;
}

LabelledRows LabelledRows::part(std::string part_name, const std::vector<bool>& marks,
                                bool wanted) const {
  std::vector<uint32_t> positions;
  RowSet kept = rows.filter([&](size_t position) {
    if (marks[position] == wanted) positions.push_back(static_cast<uint32_t>(position));
    return marks[position] == wanted;
  });
  return {std::move(part_name), table, columns, std::move(kept), targets.pick(positions)};
}

}  // namespace gradfold

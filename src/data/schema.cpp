#include "data/schema.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/dates.h"
#include "data/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kSay = 256;  // above any ColumnType

template <class Visit>
void for_each_present(const Column& column, const RowSet& rows, const Visit& visit,
                      const std::function<bool()>& enough = nullptr) {
  std::array<double, 1024> block;
  for (size_t first = 0; first < rows.size() && !(enough && enough()); first += block.size()) {
    const auto values = std::span(block).first(std::min(block.size(), rows.size() - first));
    rows.read(column, first, values);
    for (const double value : values) {
      if (!std::isnan(value)) visit(value);
    }
  }
}

std::vector<size_t> count_codes(const Column& column, const RowSet& rows) {
  std::vector<size_t> counts(column.labels().size());
  for_each_present(column, rows, [&](double code) { ++counts[static_cast<size_t>(code)]; });
  return counts;
}

FieldType type_of_text(const Column& column, const RowSet& rows, const Share& share) {
  std::vector<std::string> gathered;
  std::vector<size_t> counts;
  if (share.is_whole()) {
    counts = count_codes(column, rows);
  } else {
    for (auto& [label, count] : count_labels(column, rows, share)) {
      gathered.push_back(std::move(label));
      counts.push_back(count);
    }
  }
  const std::vector<std::string>& labels = share.is_whole() ? column.labels() : gathered;
  bool any = false;
  bool booleans = true;
  bool timestamps = true;
  std::set<std::string> answers;
  for (size_t code = 0; code < counts.size() && (booleans || timestamps || answers.size() <= 2);
       ++code) {
    const std::string& label = labels[code];
    if (counts[code] == 0 || spells_missing(label)) continue;
    any = true;
    if (answers.size() <= 2) answers.insert(lower_case(label.substr(0, 4)));
    booleans = booleans && parse_boolean(label);
    timestamps = timestamps && parse_timestamp(label);
  }
  if (!any) return FieldType::kNumber;  // as an empty column of a file is
  // Other words and letters are booleans only as a pair.
  using Pair = std::set<std::string>;
  booleans = booleans || answers == Pair{"yes", "no"} || answers == Pair{"y", "n"} ||
             answers == Pair{"t", "f"};
  return booleans ? FieldType::kBoolean : timestamps ? FieldType::kTimestamp : FieldType::kCategory;
}

LabelCounts merge_counts(const LabelCounts& own, bool are_numbers, const Share& share) {
  Packet packet;
  for (const auto& [label, count] : own) packet.put_all(label).put(count);
  std::map<std::string, size_t> merged;
  for (Packet& other : all_gather(share.context(), std::move(packet))) {
    while (!other.is_empty()) {
      size_t& count = merged[other.take_all<std::string>()];
      count += other.take<size_t>();
    }
  }
  LabelCounts all(merged.begin(), merged.end());
  if (!share.any(!are_numbers && !own.empty()))
    std::ranges::stable_sort(all, {}, [](const auto& item) { return parse_number(item.first); });
  return all;
}

bool all_positions(const std::vector<std::string>& names) {
  return std::all_of(names.begin(), names.end(),
                     [](const std::string& name) { return parse_integer(name).has_value(); });
}

}  // namespace

std::vector<std::string> Schema::feature_names() const {
  std::vector<std::string> names;
  names.reserve(features.size());
  for (const Field& feature : features) names.push_back(feature.name);
  return names;
}

std::vector<Field> Schema::tree_features() const {
  std::vector<Field> all = features;
  all.resize(features.size() + derived.size());
  return all;
}

Field infer_field(const Column& column, const RowSet& rows, const Share& share) {
  // A part with no values may have any type.
  const bool has_say = share.is_whole() || column.type() > ColumnType::kCategory ||
                       !few_values(column, rows, 0).empty();
  const size_t rank = static_cast<size_t>(column.type()) + (has_say ? kSay : 0);
  switch (static_cast<ColumnType>(share.largest(rank) % kSay)) {
    case ColumnType::kBoolean:
      return {column.name(), FieldType::kBoolean};
    case ColumnType::kTimestamp:
      return {column.name(), FieldType::kTimestamp};
    case ColumnType::kText:
      return {column.name(), type_of_text(column, rows, share)};
    case ColumnType::kCategory:
      return {column.name(), FieldType::kCategory};
    case ColumnType::kImage:
      return {.name = column.name(), .type = FieldType::kImage, .shape = column.images()->shape};
    case ColumnType::kList:
      return {column.name(), FieldType::kBag};
    case ColumnType::kNumber:
    case ColumnType::kUnreadable:
      break;
  }
  return {column.name(), FieldType::kNumber};
}

LabelCounts count_labels(const Column& column, const RowSet& rows, const Share& share) {
  if (!share.is_whole())
    return merge_counts(count_labels(column, rows), !column.has_labels(), share);
  if (column.has_labels()) {
    const std::vector<size_t> counts = count_codes(column, rows);
    std::map<std::string_view, size_t> merged;  // a caller's labels may repeat
    for (size_t code = 0; code < counts.size(); ++code) {
      if (counts[code] > 0) merged[column.labels()[code]] += counts[code];
    }
    return {merged.begin(), merged.end()};
  }
  std::unordered_map<double, size_t> counts;
  for_each_present(column, rows, [&](double value) { ++counts[value + 0.0]; });
  std::vector<std::pair<double, size_t>> sorted(counts.begin(), counts.end());
  std::sort(sorted.begin(), sorted.end());
  LabelCounts labels;
  labels.reserve(sorted.size());
  for (const auto& [value, count] : sorted) {
    labels.emplace_back(column.text_of(value), count);
  }
  return labels;
}

std::vector<double> few_values(const Column& column, const RowSet& rows, size_t most,
                               const Share& share) {
  std::vector<double> found;
  const auto add = [&](double value) {
    if (found.size() <= most && std::find(found.begin(), found.end(), value) == found.end())
      found.push_back(value);
  };
  for_each_present(column, rows, add, [&] { return found.size() > most; });
  std::ranges::for_each(share.pool(found), add);
  std::sort(found.begin(), found.end());
  return found;
}

std::vector<size_t> match_columns(const Schema& schema, const std::vector<std::string>& names,
                                  std::string_view source, const std::vector<size_t>& set_aside) {
  std::vector<size_t> in_order;
  for (size_t column = 0; column < names.size(); ++column) {
    if (std::find(set_aside.begin(), set_aside.end(), column) != set_aside.end()) continue;
    in_order.push_back(column);
  }
  if (std::ranges::equal(
          in_order, schema.features, {}, [&](size_t column) -> auto& { return names[column]; },
          &Field::name))
    return in_order;
  std::unordered_map<std::string_view, size_t> unmatched;
  for (const size_t column : in_order) unmatched.emplace(names[column], column);
  // LightGBM stores names with underscores for spaces.
  const auto take_respelled = [&](const std::string& name) {
    const auto alike = [](char given, char stored) {
      return given == stored || (given == ' ' && stored == '_');
    };
    const auto found = std::find_if(in_order.begin(), in_order.end(), [&](size_t column) {
      return std::equal(names[column].begin(), names[column].end(), name.begin(), name.end(),
                        alike);
    });
    return unmatched.extract(found != in_order.end() ? names[*found] : name);
  };
  const std::vector<std::string> wanted = schema.feature_names();
  std::vector<size_t> by_name;
  const std::string* absent = nullptr;
  for (const std::string& name : wanted) {
    if (const auto found = unmatched.contains(name) || name.find('_') == std::string::npos
                               ? unmatched.extract(name)
                               : take_respelled(name)) {
      by_name.push_back(found.mapped());
    } else if (absent == nullptr) {
      absent = &name;
    }
  }
  if (absent == nullptr) return by_name;

  const bool unnamed = std::all_of(in_order.begin(), in_order.end(), [&](size_t column) {
    return names[column] == std::to_string(column);
  });
  if (unnamed || (all_positions(wanted) && by_name.empty())) {
    if (in_order.size() == wanted.size()) return in_order;
    fail("{} has {}, but the model has {}; without names on both sides they must match in order",
         source, count_of(in_order.size(), "column"), count_of(wanted.size(), "feature"));
  }
  std::vector<std::string> others;
  for (const size_t column : in_order) {
    if (unmatched.contains(names[column])) others.push_back(names[column]);
  }
  fail("{} has no column {}, which the model needs{}", source, quote(*absent),
       others.empty() ? "" : "; of its other columns, " + suggest(*absent, others));
}

}  // namespace gradfold

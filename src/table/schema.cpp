#include "table/schema.h"

#include <map>
#include <set>
#include <unordered_map>

#include "core/fail.h"
#include "core/small_index.h"
#include "core/text.h"
#include "core/unicode.h"
#include "table/dates.h"
#include "table/names.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kHasValues = 256;  // added to a ColumnType, so that it outranks any without

std::vector<size_t> count_codes(const Column& column, const RowSet& rows) {
  std::vector<size_t> counts(column.labels().size());
  for_each_present(column, rows, [&](double code) { ++counts[static_cast<size_t>(code)]; });
  return counts;
}

FieldType type_of_text(const Column& column, const RowSet& rows, const Workers& workers) {
  std::vector<std::string> gathered;
  std::vector<size_t> counts;
  if (workers.is_alone()) {
    counts = count_codes(column, rows);
  } else {
    for (auto& [label, count] : count_labels(column, rows, workers)) {
      gathered.push_back(std::move(label));
      counts.push_back(count);
    }
  }
  const std::vector<std::string>& labels = workers.is_alone() ? column.labels() : gathered;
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

// Whole numbers too long for a double to tell apart are in byte order, which a minus reverses.
void sort_as_numbers(LabelCounts& counts) {
  std::ranges::sort(counts, [](const auto& a, const auto& b) {
    const auto x = parse_number(a.first);
    const auto y = parse_number(b.first);
    if (x != y) return x < y;
    const auto by_digits = std::pair(a.first.size(), std::string_view(a.first)) <=>
                           std::pair(b.first.size(), std::string_view(b.first));
    return x < 0 ? std::is_gt(by_digits) : std::is_lt(by_digits);
  });
}

// The label in composed Unicode form, with plain spaces for no-break ones.
std::string usual_form(const std::string& label) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  std::string form = composed(label);
  for (size_t at = 0; (at = form.find(kNoBreakSpace, at)) != std::string::npos;)
    form.erase(at, kNoBreakSpace.size() - 1)[at] = ' ';
  return form;
}

// Merges labels that have the same usual form. A label that occurs in only one form keeps it, so
// that a classifier answers in the words that it was taught.
LabelCounts unite_forms(LabelCounts counts) {
  std::map<std::string, std::vector<size_t>> unusual;
  for (size_t index = 0; index < counts.size(); ++index) {
    if (is_ascii(counts[index].first)) continue;
    if (std::string form = usual_form(counts[index].first); form != counts[index].first)
      unusual[std::move(form)].push_back(index);
  }
  if (unusual.empty()) return counts;
  std::map<std::string, size_t> united(counts.begin(), counts.end());
  for (const auto& [form, indices] : unusual) {
    if (indices.size() == 1 && !united.contains(form)) continue;
    for (const size_t index : indices) united[form] += united.extract(counts[index].first).mapped();
  }
  return {united.begin(), united.end()};
}

LabelCounts merge_counts(const LabelCounts& own, bool are_numbers, const Workers& workers) {
  Packet packet;
  for (const auto& [label, count] : own) packet.put_all(label).put(count);
  std::map<std::string, size_t> merged;
  for (Packet& other : all_gather(workers.context(), std::move(packet))) {
    while (!other.is_empty()) {
      size_t& count = merged[other.take_all<std::string>()];
      count += other.take<size_t>();
    }
  }
  LabelCounts all = unite_forms({merged.begin(), merged.end()});
  if (!workers.any(!are_numbers && !own.empty())) sort_as_numbers(all);
  return all;
}

// How many distinct values the rows hold. The count stops at the first past `most`.
size_t count_distinct(const Column& column, const RowSet& rows, size_t most,
                      const Workers& workers = {}) {
  std::vector<double> found;
  const auto add = [&](double value) {
    if (found.size() <= most && std::ranges::find(found, value) == found.end())
      found.push_back(value);
  };
  for_each_present(column, rows, add, [&] { return found.size() > most; });
  std::ranges::for_each(workers.pool(found), add);
  return found.size();
}

FieldType type_of(const Column& column, const RowSet& rows, const Workers& workers) {
  // The workers agree on a type. One whose rows hold no values may have any, so the others decide.
  const bool has_values = workers.is_alone() || column.type() > ColumnType::kCategory ||
                          count_distinct(column, rows, 0) > 0;
  const size_t rank = static_cast<size_t>(column.type()) + (has_values ? kHasValues : 0);
  const size_t type = workers.largest(rank) % kHasValues;
  if (static_cast<ColumnType>(type) == ColumnType::kText)
    return type_of_text(column, rows, workers);
  using enum FieldType;
  // In the order of ColumnType.
  constexpr std::array kByColumnType{kNumber,   kBoolean, kTimestamp, kCategory,
                                     kCategory, kBag,     kImage,     kNumber};
  static_assert(kByColumnType.size() == static_cast<size_t>(ColumnType::kUnreadable) + 1);
  return kByColumnType[type];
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

std::vector<const Notation*> notations_of(const Schema* schema) {
  std::vector<const Notation*> notations;
  if (schema == nullptr) return notations;
  for (const Field& feature : schema->features) notations.push_back(feature.notation.get());
  notations.push_back(schema->target.notation.get());
  std::erase(notations, nullptr);
  return notations;
}

Field infer_field(const Column& column, const RowSet& rows, const Workers& workers) {
  return {.name = column.name(),
          .type = type_of(column, rows, workers),
          .shape = column.images() != nullptr ? column.images()->shape : Shape(),
          .notation = column.traits.notation};
}

LabelCounts count_labels(const Column& column, const RowSet& rows, const Workers& workers) {
  if (!workers.is_alone())
    return merge_counts(count_labels(column, rows), !column.has_labels(), workers);
  if (column.has_labels()) {
    const std::vector<size_t> counts = count_codes(column, rows);
    std::map<std::string_view, size_t> merged;  // a caller's labels may repeat
    for (size_t code = 0; code < counts.size(); ++code) {
      if (counts[code] > 0) merged[column.labels()[code]] += counts[code];
    }
    return unite_forms({merged.begin(), merged.end()});
  }
  if (const std::optional<Column> exact = column.exact_labels()) {
    LabelCounts labels = count_labels(*exact, rows);
    sort_as_numbers(labels);
    return labels;
  }
  SmallCounts of_small(rows.size());
  std::unordered_map<double, size_t> of_others;
  for_each_present(column, rows, [&](double value) {
    if (!of_small.add(value)) ++of_others[value];
  });
  std::vector<std::pair<double, size_t>> sorted(of_others.begin(), of_others.end());
  of_small.for_each([&](double value, size_t count) { sorted.emplace_back(value, count); });
  std::sort(sorted.begin(), sorted.end());
  LabelCounts labels;
  for (const auto& [value, count] : sorted) labels.emplace_back(column.text_of(value), count);
  return labels;
}

bool holds_long_codes(const Column& column, const RowSet& rows, const Workers& workers) {
  constexpr size_t kFewDoubles = 256;
  const size_t doubles = count_distinct(column, rows, kFewDoubles, workers);
  if (doubles > kFewDoubles) return false;
  const size_t distinct = count_labels(column, rows, workers).size();
  return distinct > doubles && 2 * distinct <= workers.all_rows(rows.size());
}

std::vector<size_t> match_columns(const Schema& schema, const std::vector<std::string>& names,
                                  std::string_view source, const std::vector<size_t>& set_aside) {
  std::vector<size_t> in_order;
  for (size_t column = 0; column < names.size(); ++column) {
    if (std::ranges::count(set_aside, column) == 0) in_order.push_back(column);
  }
  if (std::ranges::equal(
          in_order, schema.features, {}, [&](size_t column) -> auto& { return names[column]; },
          &Field::name))
    return in_order;
  std::vector<std::string> offered;
  offered.reserve(in_order.size());
  for (const size_t column : in_order) offered.push_back(names[column]);
  const std::vector<std::string> wanted = schema.feature_names();
  const std::vector<std::optional<size_t>> matches = match_names(wanted, offered);
  std::vector<size_t> by_name;
  const std::string* absent = nullptr;
  for (size_t feature = 0; feature < wanted.size(); ++feature) {
    if (const std::optional<size_t> match = matches[feature]) {
      by_name.push_back(in_order[*match]);
      offered[*match].clear();
    } else if (absent == nullptr) {
      absent = &wanted[feature];
    }
  }
  if (absent == nullptr) return by_name;

  const bool unnamed = std::all_of(in_order.begin(), in_order.end(), [&](size_t column) {
    return names[column] == std::to_string(column);
  });
  if (unnamed || (are_positions(wanted) && by_name.empty())) {
    if (in_order.size() == wanted.size()) return in_order;
    fail("{} has {}, but the model has {}; without names on both sides they must match in order",
         source, count_of(in_order.size(), "column"), count_of(wanted.size(), "feature"));
  }
  std::erase(offered, "");
  fail("{} has no column {}, which the model needs{}", source, quote(*absent),
       offered.empty() ? "" : "; of its other columns, " + suggest(*absent, offered));
}

}  // namespace gradfold

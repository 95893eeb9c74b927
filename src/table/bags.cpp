#include "table/bags.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "core/text.h"
#include "core/unicode.h"
#include "table/label_matcher.h"

namespace gradfold {
namespace {

std::vector<std::string> words_of(const std::string& entry) {
  std::vector<std::string> words = split_words(entry);
  // Most numbers occur once, but their shapes recur: prices, years, telephone numbers.
  for (size_t index = 0, count = words.size(); index < count; ++index) {
    std::string shape = words[index];
    std::ranges::replace_if(shape, is_digit, '#');
    if (shape != words[index]) words.push_back(std::move(shape));
  }
  return words;
}

std::vector<std::string> items_between(std::string_view entry, std::string_view separator) {
  std::vector<std::string> items;
  for (size_t at = 0, end = 0; at <= entry.size(); at = end + separator.size()) {
    end = std::min(entry.find(separator, at), entry.size());
    const std::string_view item = trim(entry.substr(at, end - at));
    if (!item.empty()) items.emplace_back(item);
  }
  return items;
}

// Calls visit(items) for each row.
template <class Visit>
void for_each_bag(const Column& column, const RowSet& rows, const std::string& separator,
                  const Visit& visit) {
  const bool lists = column.type() == ColumnType::kList;
  const std::optional<Column> as_text = lists ? std::optional(column.joined_lists()) : std::nullopt;
  const Column& entries = lists ? *as_text : column;
  std::vector<double> values(rows.size());
  rows.read(entries, 0, values);
  for (const double value : values) {
    const std::string entry = std::isnan(value) ? "" : entries.text_of(value);
    visit(lists               ? items_between(entry, kListSeparator)
          : separator.empty() ? words_of(entry)
                              : items_between(entry, separator));
  }
}

}  // namespace

std::vector<std::string> split_words(std::string_view entry) {
  const std::string text = lower_case(entry);
  std::vector<std::string> words;
  bool in_word = false;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    const int32_t c = next_character(text, end);
    const bool letter = is_digit(text[at]) || (c >= 'a' && c <= 'z') || (c >= 0xc0 && c < 0x2000);
    if (c < 0 || c > ' ') {
      if (!letter || !in_word) words.emplace_back();
      words.back().append(text, at, end - at);
    }
    in_word = letter;
  }
  return words;
}

Field infer_bag(const Column& column, const RowSet& rows, const std::string& separator,
                size_t min_count) {
  std::unordered_map<std::string, size_t> counts;
  for_each_bag(column, rows, separator, [&](std::vector<std::string> items) {
    for (std::string& item : items) item = composed(item);
    std::sort(items.begin(), items.end());
    items.erase(std::unique(items.begin(), items.end()), items.end());
    for (const std::string& item : items) ++counts[item];
  });
  Field field{.name = column.name(), .type = FieldType::kBag, .separator = separator};
  for (const auto& [item, count] : counts) {
    if (count >= min_count) field.labels.push_back(item);
  }
  std::sort(field.labels.begin(), field.labels.end());
  return field;
}

IndexLists read_bags(const Column& column, const RowSet& rows, const Field& field) {
  LabelMatcher known(field.labels);
  IndexLists lists;
  for_each_bag(column, rows, field.separator, [&](const std::vector<std::string>& items) {
    for (const std::string& item : items)
      lists.indices.push_back(known.find_word(item).value_or(field.labels.size()));
    lists.offsets.push_back(lists.indices.size());
  });
  return lists;
}

}  // namespace gradfold

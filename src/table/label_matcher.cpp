#include "table/label_matcher.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "core/unicode.h"
#include "table/column.h"
#include "table/dates.h"
#include "table/spellings.h"

namespace gradfold {

double label_value(std::string_view label) {
  std::optional<double> value = parse_number(label);
  if (!value) value = parse_boolean(label);
  if (!value) value = parse_timestamp(label);
  return value.value_or(kMissing);
}

bool is_long_integer(std::string_view label) {
  constexpr size_t kAlwaysExactDigits = 15;
  return label.size() > kAlwaysExactDigits &&
         std::ranges::all_of(label.substr(label.front() == '-' ? 1 : 0), is_digit) &&
         std::fabs(label_value(label)) >= kLargestExact &&
         format_number(label_value(label)) != label;
}

std::string likeness(std::string_view label) {
  const std::string letters = folded(label);
  std::string_view core = trim(letters);
  if (core.size() > 2 && core.front() == core.back() && (core[0] == '"' || core[0] == '\''))
    core = trim(core.substr(1, core.size() - 2));
  return std::string(core);
}

LabelMatcher::LabelMatcher(const std::vector<std::string>& labels) : labels_(labels) {
  for (size_t code = 0; code < labels.size(); ++code) {
    if (!labels[code].empty()) by_text_.emplace(labels[code], code);
  }
}

void LabelMatcher::index_likenesses() {
  has_likenesses_ = true;
  for (size_t code = 0; code < labels_.size(); ++code) {
    const std::string& label = labels_[code];
    if (label.empty()) continue;
    if (const double value = label_value(label); !std::isnan(value) && !is_long_integer(label))
      by_value_.emplace(value + 0.0, code);
    if (!is_ascii(label)) by_form_.emplace(composed(label), code);
    by_letters_.emplace(likeness(label), code);
  }
}

std::optional<size_t> LabelMatcher::search(std::string_view text, bool by_value) {
  const auto in = [](const auto& codes, const auto& key) {
    const auto found = codes.find(key);
    return found != codes.end() ? std::optional(found->second) : std::nullopt;
  };
  if (const auto code = in(by_text_, text)) return code;
  if (!has_likenesses_) index_likenesses();
  if (const auto code = in(by_value_, by_value ? label_value(text) + 0.0 : kMissing)) return code;
  if (const auto code = in(by_form_, composed(text))) return code;
  return in(by_letters_, likeness(text));
}

std::vector<std::string> unknown_among(const std::vector<std::string>& labels,
                                       std::vector<std::string> texts) {
  LabelMatcher matcher(labels);
  std::erase_if(texts, [&](const std::string& text) { return matcher.find(text).has_value(); });
  return texts;
}

}  // namespace gradfold

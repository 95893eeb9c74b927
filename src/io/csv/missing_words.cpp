#include "io/csv/missing_words.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
bool is_small_letter(char c) { return c >= 'a' && c <= 'z'; }

// What the rest of a column says about one of its words for missing.
struct OtherLabels {
  OtherLabels(const RawColumn& column, std::string_view word) {
    const auto own_case = is_capital(word.front()) ? is_capital : is_small_letter;
    const auto other_case = is_capital(word.front()) ? is_small_letter : is_capital;
    bool all_answers = true;
    for (size_t code = 0; code < column.labels.size() && resembles; ++code) {
      const std::string& label = column.labels[code];
      if (spells_missing(label)) {
        has_empty_fields = has_empty_fields || label.empty();
        has_other_words = has_other_words || (!label.empty() && label != word);
        continue;
      }
      resembles = own_case(label.front()) && std::ranges::none_of(label, other_case);
      are_codes = are_codes && label.size() == word.size() && word == "NA";
      all_answers = all_answers && parse_answer(label);
      fewest_rows = std::min(fewest_rows, column.uses[code].rows);
    }
    resembles = resembles && !all_answers;
  }

  bool resembles = true;  // there are some, and they are words in the same case as `word`
  bool are_codes = true;  // `word` is NA, and they all have two letters
  bool has_empty_fields = false;
  bool has_other_words = false;   // the column has another word for missing
  size_t fewest_rows = SIZE_MAX;  // how many rows the rarest of them has
};

bool is_real(const RawColumn& column, size_t code, const std::string& name, bool is_target) {
  const std::string& word = column.labels[code];
  if (word != "NA" && word != "NULL" && word != "null") return false;
  const OtherLabels others(column, word);
  if (!others.resembles) return false;
  // A file has one way to say missing, so beside empty fields the word is a real label.
  if (others.has_empty_fields && !others.has_other_words) return true;
  if (!is_target) return others.are_codes;
  if (!others.are_codes && 2 * column.uses[code].rows < others.fewest_rows) return false;
  fail(
      "{}: the target {} has {}, which may be a class or mean missing; pass --not-na {} for a "
      "class, or --na {} to leave out its {}",
      column.uses[code].where(), quote(name), quote(word), word, word,
      count_of(column.uses[code].rows, "row"));
}

}  // namespace

void drop_missing_words(RawColumn& column, const std::string& name, const MissingWords& words,
                        const std::vector<std::string>* known, bool is_target) {
  if (column.reading != Reading::kText && column.reading != Reading::kCategory) return;
  const auto is_missing = [&](size_t code) {
    const std::string& label = column.labels[code];
    if (label.empty() || is_listed(words.listed, label, words.decimal)) return true;
    if (!spells_missing(label) || std::ranges::count(words.spared, label) > 0) return false;
    return known != nullptr ? std::ranges::count(*known, label) == 0
                            : !is_real(column, code, name, is_target);
  };
  std::vector<int32_t> new_codes;
  int32_t kept = 0;
  for (size_t code = 0; code < column.labels.size(); ++code)
    new_codes.push_back(is_missing(code) ? -1 : kept++);
  if (kept == std::ssize(new_codes)) return;
  for (size_t code = 0; code < new_codes.size(); ++code) {
    if (new_codes[code] < 0) continue;
    std::swap(column.labels[new_codes[code]], column.labels[code]);
    column.uses[new_codes[code]] = column.uses[code];
  }
  column.labels.resize(kept);
  column.uses.resize(kept);
  column.renumber(new_codes);
}

}  // namespace gradfold

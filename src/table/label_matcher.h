#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gradfold {

// Finds the known label that a text stands for. The labels must outlive it.
class LabelMatcher {
 public:
  explicit LabelMatcher(const std::vector<std::string>& labels);

  // The code of the label with that text; or else with its value, so that "1", "1.0" and "true" are
  // one category; or else with its composed Unicode form; or else with its likeness().
  std::optional<size_t> find(std::string_view text) { return search(text, true); }
  // Searches as find does, but never by value.
  std::optional<size_t> find_word(std::string_view text) { return search(text, false); }

 private:
  std::optional<size_t> search(std::string_view text, bool by_value);
  void index_likenesses();

  const std::vector<std::string>& labels_;
  std::unordered_map<std::string_view, size_t> by_text_;
  bool has_likenesses_ = false;  // the maps below are filled when a text is first not found
  std::unordered_map<double, size_t> by_value_;
  std::unordered_map<std::string, size_t> by_form_;
  std::unordered_map<std::string, size_t> by_letters_;
};

// What is left of a label without its case, and without any spaces or quotes around it.
std::string likeness(std::string_view label);

// The texts that stand for none of the labels.
std::vector<std::string> unknown_among(const std::vector<std::string>& labels,
                                       std::vector<std::string> texts);

// The number, boolean or timestamp that a label spells; or NaN.
double label_value(std::string_view label);

// Whether the label is a whole number whose digits a double would not keep.
bool is_long_integer(std::string_view label);

}  // namespace gradfold

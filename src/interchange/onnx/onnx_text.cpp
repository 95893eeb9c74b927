#include "interchange/onnx/onnx_text.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <vector>

#include "core/fail.h"
#include "core/text.h"
#include "core/unicode.h"
#include "table/dates.h"
#include "table/imported_codes.h"
#include "table/label_matcher.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

using CodesByText = std::map<std::string, int64_t>;

// What add_plain_texts makes of a text.
std::string plain_text(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  if (first == std::string::npos) return "";
  return lower_case(text.substr(first, text.find_last_not_of(' ') + 1 - first));
}

std::string add_encoder(OnnxGraph& graph, const std::string& texts, const CodesByText& codes,
                        int64_t other) {
  Texts keys;
  Integers values;
  for (const auto& [text, code] : codes) {
    keys.push_back(text);
    values.push_back(code);
  }
  return graph.add_node(
      "ml.LabelEncoder", {texts},
      {{"keys_strings", keys}, {"values_int64s", values}, {"default_int64", other}});
}

// Gives each of the spellings its code_of(), which is at least −1. Any other text gets the code of
// the first spelling with the same plain text, or else `other`.
std::string add_lookup(OnnxGraph& graph, const std::string& texts, const Texts& spellings,
                       const std::function<int64_t(const std::string&)>& code_of, int64_t other) {
  constexpr int64_t kNoException = -2;
  CodesByText by_plain_text;
  CodesByText exceptions;
  for (const std::string& spelling : spellings) {
    const int64_t code = code_of(spelling);
    if (by_plain_text.emplace(plain_text(spelling), code).first->second != code)
      exceptions.emplace(spelling, code);
  }
  std::string codes = add_encoder(graph, add_plain_texts(graph, texts), by_plain_text, other);
  if (exceptions.empty()) return codes;
  const std::string exact = add_encoder(graph, texts, exceptions, kNoException);
  return graph.add_node(
      "Where", {graph.add_node("Equal", {exact, graph.add_integer(kNoException)}), codes, exact});
}

// The labels, the empty text, and the usual other ways to write a label's letters or its value.
Texts spellings_of(const Texts& labels) {
  Texts spellings = labels;
  std::erase(spellings, "");
  spellings.emplace_back();
  for (const std::string& label : labels) {
    if (label.empty()) continue;
    spellings.insert(spellings.end(), {composed(label), likeness(label)});
    if (!is_ascii(label)) std::ranges::move(other_forms(label), std::back_inserter(spellings));
    const double value = label_value(label);
    if (std::isnan(value) || is_long_integer(label)) continue;
    spellings.push_back(format_number(value));
    if (value == std::floor(value)) spellings.push_back(format_number(value) + ".0");
    if (value == 0 || value == 1) spellings.emplace_back(value == 0 ? "false" : "true");
    if (!parse_timestamp(label)) continue;
    const std::string time = format_timestamp(value);
    std::string whole = time.find(' ') == std::string::npos ? time + " 00:00:00" : time;
    spellings.insert(spellings.end(), {time, whole, whole + "+00:00"});
    std::ranges::replace(whole, ' ', 'T');
    spellings.insert(spellings.end(), {whole, whole + "Z"});
  }
  return spellings;
}

Texts listed_as_missing(const Field& field) {
  return field.notation ? field.notation->missing : Texts();
}

// Splits at the delimiter along a new last axis, and pads that with `blanks` more empty texts.
std::string add_split(OnnxGraph& graph, const std::string& texts,
                      const std::vector<OnnxGraph::Attribute>& attributes, size_t blanks) {
  const std::string deeper = graph.add_node("Unsqueeze", {texts, graph.add_constant(Integers{-1})});
  const std::string padding = graph.add_node(
      "Expand", {graph.add_constant(Texts(blanks)), graph.add_node("Shape", {deeper})});
  return graph.add_node("Concat", {graph.add_node("StringSplit", {texts}, attributes), padding},
                        {{"axis", int64_t{-1}}});
}

}  // namespace

Texts add_pieces(OnnxGraph& graph, const std::string& texts, const std::string& delimiter,
                 size_t count) {
  const std::string all =
      add_split(graph, texts,
                {{"delimiter", delimiter}, {"maxsplit", static_cast<int64_t>(count - 1)}}, count);
  Texts pieces;
  while (pieces.size() < count) {
    pieces.push_back(graph.add_node("Gather", {all, graph.add_integer(std::ssize(pieces))},
                                    {{"axis", int64_t{-1}}}));
  }
  return pieces;
}

std::string add_replaced(OnnxGraph& graph, const std::string& texts, const std::string& mark,
                         const std::string& replacement, size_t most) {
  const Texts pieces = add_pieces(graph, texts, mark, most + 1);
  std::string result = pieces.front();
  for (size_t index = 1; index < pieces.size(); ++index) {
    if (!replacement.empty())
      result = graph.add_node("StringConcat", {result, graph.add_constant(Texts{replacement})});
    result = graph.add_node("StringConcat", {result, pieces[index]});
  }
  return result;
}

std::string add_matches(OnnxGraph& graph, const std::string& texts, const std::string& pattern) {
  return graph.add_node("RegexFullMatch", {texts}, {{"pattern", pattern}});
}

// StringNormalizer takes one axis, which must not be empty. "C" is the only locale that every
// machine has.
std::string add_plain_texts(OnnxGraph& graph, const std::string& texts) {
  const std::string last = graph.add_constant(Integers{-1});
  const std::string flat = graph.add_node("Reshape", {texts, last});
  const std::string lower = graph.add_node(
      "StringNormalizer",
      {graph.add_node("Concat", {flat, graph.add_constant(Texts{"x"})}, {{"axis", int64_t{0}}})},
      {{"case_change_action", std::string("LOWER")}, {"locale", std::string("C")}});
  const std::string trimmed = add_pieces(graph, lower, "", 1).front();
  return graph.add_node("Reshape",
                        {graph.add_node("Slice", {trimmed, graph.add_constant(Integers{0}), last}),
                         graph.add_node("Shape", {texts})},
                        {{"allowzero", int64_t{1}}});
}

std::string add_is_missing(OnnxGraph& graph, const std::string& plain, const Field& field) {
  CodesByText words;
  for (const std::string& word : missing_number_words()) words[plain_text(word)] = 1;
  for (const std::string& word : listed_as_missing(field)) words[plain_text(word)] = 1;
  return graph.add_node("Equal", {add_encoder(graph, plain, words, 0), graph.add_integer(1)});
}

std::string add_label_codes(OnnxGraph& graph, const std::string& texts, const Field& field) {
  const ForeignRules& rules = field.foreign;
  const bool is_imported = rules.library != Library::kNone;
  const int64_t unseen =
      is_imported || rules.unseen_is_missing ? kMissingCode : std::ssize(field.labels);
  const Texts listed = listed_as_missing(field);
  LabelMatcher matcher(field.labels);
  const ImportedCodes imported(field);
  const auto code_of = [&](const std::string& text) {
    const std::optional<size_t> code =
        text.empty() ? std::optional<size_t>(rules.empty_label) : matcher.find(text);
    if (is_listed(listed, text, '.') || (text.empty() && !code)) return kMissingCode;
    if (!code) return unseen;
    const bool is_missing = is_imported && std::isnan(imported(static_cast<double>(*code)));
    return is_missing ? kMissingCode : static_cast<int64_t>(*code);
  };
  Texts spellings = spellings_of(field.labels);
  spellings.insert(spellings.end(), listed.begin(), listed.end());
  return add_lookup(graph, texts, spellings, code_of, unseen);
}

std::string add_booleans(OnnxGraph& graph, const std::string& texts, const Field& field) {
  CodesByText answers{{"0", 0}, {"0.0", 0}, {"1", 1}, {"1.0", 1}};
  for (const char* word : {"true", "false", "yes", "no", "t", "f", "y", "n"})
    answers[word] = parse_answer(word) == 1 ? 1 : 0;
  const std::string plain = add_plain_texts(graph, texts);
  const std::string is_missing = add_is_missing(graph, plain, field);
  const std::string codes = add_encoder(graph, plain, answers, kMissingCode);
  const std::string is_known = graph.add_node("GreaterOrEqual", {codes, graph.add_integer(0)});
  return graph.add_check(
      graph.add_node("Where", {is_missing, graph.add_doubles({NAN}),
                               graph.add_cast(codes, OnnxGraph::Type::kDouble)}),
      graph.add_node("Or", {is_missing, is_known}),
      fmt::format("column {} must hold booleans, or empty text for missing", quote(field.name)));
}

std::string add_amounts(OnnxGraph& graph, const std::string& texts, const Field& field) {
  constexpr size_t kMostGroups = 6;  // of three digits, after the first
  const std::string& unit = field.notation->unit;
  const bool has_comma = field.notation->decimal == ',';
  const Texts groupers{has_comma ? "." : ",", "'", "’", " ", "\u00a0", "\u202f", "\u2009"};
  const std::string plain = add_plain_texts(graph, texts);
  const std::string is_missing = add_is_missing(graph, plain, field);
  const std::string bare = add_replaced(graph, plain, lower_case(unit), "", 1);
  const std::string size =
      fmt::format(R"(\pZ?((\d+|[1-9]\d?\d?([{0}]\d\d\d){{1,{1}}})({2}\d+)?|{2}\d+)\pZ?)",
                  join(groupers, ""), kMostGroups, has_comma ? "," : R"(\.)");
  const std::string is_negative =
      add_matches(graph, bare, fmt::format(R"(\pZ?[-−–]{0}|{0}[-−–]\pZ?|\({0}\))", size));
  std::string is_amount =
      graph.add_node("Or", {is_negative, add_matches(graph, bare, R"(\+?)" + size)});
  // A bare 40 among percentages could be 40% or 4000%.
  if (unit == "%")
    is_amount = graph.add_node("And", {is_amount, add_matches(graph, plain, ".*%.*|[0.,]+")});

  std::string digits = graph.add_node("Where", {is_amount, bare, graph.add_constant(Texts{"0"})});
  for (const std::string& mark : groupers)
    digits = add_replaced(graph, digits, mark, "", kMostGroups + 2);
  for (const char* sign : {"-", "−", "–", "(", ")"})
    digits = add_replaced(graph, digits, sign, "", 1);
  if (has_comma) digits = add_replaced(graph, digits, ",", ".", 1);
  if (unit == "%")
    digits = graph.add_node("StringConcat", {digits, graph.add_constant(Texts{"e-2"})});
  const std::string sizes = graph.add_cast(digits, OnnxGraph::Type::kDouble);
  const std::string values =
      graph.add_node("Where", {is_negative, graph.add_node("Neg", {sizes}), sizes});
  return graph.add_check(graph.add_node("Where", {is_missing, graph.add_doubles({NAN}), values}),
                         graph.add_node("Or", {is_missing, is_amount}),
                         fmt::format("column {} must hold amounts in {}, or empty text for missing",
                                     quote(field.name), quote(unit)));
}

std::string add_bag_items(OnnxGraph& graph, const std::string& texts, const Field& field) {
  const std::string items =
      field.separator.empty()
          ? texts
          : graph.add_node("Flatten",
                           {add_split(graph, texts, {{"delimiter", field.separator}}, 1)});
  LabelMatcher matcher(field.labels);
  const auto code_of = [&](const std::string& item) {
    return item.empty()
               ? kMissingCode
               : static_cast<int64_t>(matcher.find_word(item).value_or(field.labels.size()));
  };
  return add_lookup(graph, add_pieces(graph, items, "", 1).front(), spellings_of(field.labels),
                    code_of, std::ssize(field.labels));
}

}  // namespace gradfold

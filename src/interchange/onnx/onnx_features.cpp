#include "interchange/onnx/onnx_features.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <string_view>

#include "core/fail.h"
#include "core/float_rounding.h"
#include "core/text.h"
#include "interchange/export_inputs.h"
#include "interchange/onnx/onnx_dates.h"
#include "interchange/onnx/onnx_text.h"

namespace gradfold {
namespace {

using enum OnnxGraph::Type;

bool has_codes_past_floats(const Field& field) {
  constexpr int64_t kWholeFloats = int64_t{1} << 24;
  return std::ranges::any_of(input_codes(field), [](int64_t code) { return code >= kWholeFloats; });
}

// What a feature's raw column holds: its type, or "amount" for numbers that have a unit. A category
// that is known only by its codes takes numbers.
std::string_view column_kind(const Field& field) {
  if (field.type == FieldType::kCategory && !field.has_own_labels()) return "number";
  const bool has_unit = field.notation && !field.notation->unit.empty();
  return field.type == FieldType::kNumber && has_unit ? "amount" : field_type_name(field.type);
}

}  // namespace

OnnxFeatures::OnnxFeatures(OnnxGraph& graph, const Schema& schema, OnnxForm form,
                           bool needs_doubles, const std::vector<uint32_t>& used)
    : graph_(graph), schema_(schema), type_(kDouble) {
  std::set<size_t> sources;
  for (const uint32_t feature : used) sources.insert(schema.source_of(feature));
  held_.assign(sources.begin(), sources.end());
  graph.add_metadata("feature_names", nlohmann::json(schema.feature_names()).dump());
  if (form == OnnxForm::kColumns) {
    take_columns();
  } else {
    const auto bag = std::ranges::find(schema.features, FieldType::kBag, &Field::type);
    if (bag != schema.features.end())
      fail_usage("a matrix cannot hold the bag {}; export to onnx-columns", quote(bag->name));
    if (form == OnnxForm::kMatrix && !needs_doubles &&
        std::ranges::none_of(schema.features, has_codes_past_floats))
      type_ = kFloat;
    form == OnnxForm::kSparse ? take_sparse() : take_matrix();
    describe_codes();
  }
  mark_missing();
}

void OnnxFeatures::take_matrix() {
  numbers_ = graph_.add_input("input", type_, {input_width(schema_)});
  if (schema_.sparse_width == 0) {
    held_.resize(schema_.features.size());
    std::iota(held_.begin(), held_.end(), 0);
    return;
  }
  Integers columns;
  for (const size_t feature : held_)
    columns.push_back(static_cast<int64_t>(input_column(schema_, feature)));
  numbers_ =
      graph_.add_node("Gather", {numbers_, graph_.add_constant(columns)}, {{"axis", int64_t{1}}});
}

// Entries are scattered into a row that has the held features, and a spare column for all others.
void OnnxFeatures::take_sparse() {
  const std::string indices = graph_.add_input("indices", kInt64, {OnnxGraph::kAnyLength});
  const std::string values = graph_.add_input("values", kDouble, {OnnxGraph::kAnyLength});
  const int64_t spare = std::ssize(held_);
  Integers columns;
  Integers places;
  std::vector<double> unstored;
  for (const size_t feature : held_) {
    columns.push_back(static_cast<int64_t>(input_column(schema_, feature)));
    places.push_back(std::ssize(places));
    unstored.push_back(schema_.features[feature].foreign.library == Library::kXgboost ? NAN : 0);
  }
  unstored.push_back(0);
  const std::string targets = graph_.add_node(
      "ml.LabelEncoder", {indices},
      {{"keys_int64s", columns}, {"values_int64s", places}, {"default_int64", spare}});
  const std::string one = graph_.add_constant(Integers{1});
  const std::string shape =
      graph_.add_node("Concat", {graph_.add_node("Shape", {indices}, {{"end", int64_t{1}}}), one},
                      {{"axis", int64_t{0}}});
  const std::string filled = graph_.add_node(
      "ScatterElements", {graph_.add_node("Expand", {constant(unstored), shape}), targets, values},
      {{"axis", int64_t{1}}});
  numbers_ = graph_.add_node("Slice", {filled, graph_.add_constant(Integers{0}),
                                       graph_.add_constant(Integers{spare}), one});
}

void OnnxFeatures::take_columns() {
  const std::vector<Field>& fields = schema_.features;
  Texts inputs;
  nlohmann::json kinds = nlohmann::json::object();
  for (const Field& field : fields) {
    const std::string_view kind = column_kind(field);
    const bool is_cut_up = kind == "bag" && field.separator.empty();
    if (kind != "number") graph_.allow_text();
    inputs.push_back(graph_.add_input(is_cut_up ? field.name + ".items" : field.name,
                                      kind == "number" ? kDouble : kString,
                                      {is_cut_up ? OnnxGraph::kAnyLength : 1}));
    kinds[inputs.back()] = std::string(kind);
  }
  graph_.add_metadata("input_kinds", kinds.dump());
  Texts numbers;
  for (const size_t feature : std::exchange(held_, {})) {
    const Field& field = fields[feature];
    const std::string_view kind = column_kind(field);
    const std::string& input = inputs[feature];
    if (kind == "category" || kind == "bag") {
      texts_[feature] = input;
      continue;
    }
    held_.push_back(feature);
    numbers.push_back(kind == "boolean"     ? add_booleans(graph_, input, field)
                      : kind == "timestamp" ? add_timestamps(graph_, input, field)
                      : kind == "amount"    ? add_amounts(graph_, input, field)
                                            : input);
  }
  if (!numbers.empty()) numbers_ = graph_.add_joined(numbers);
}

void OnnxFeatures::describe_codes() {
  nlohmann::json categories = nlohmann::json::object();
  for (const Field& feature : schema_.features) {
    if (feature.type != FieldType::kCategory) continue;
    nlohmann::json& by_label = categories[feature.name] = nlohmann::json::object();
    const std::vector<int64_t> numbers = input_codes(feature);
    for (size_t label = 0; label < numbers.size(); ++label) {
      if (!feature.labels[label].empty() || feature.foreign.empty_label == label)
        by_label[feature.labels[label]] = numbers[label];
    }
  }
  graph_.add_metadata("category_codes", categories.dump());
}

// Turns the numbers that mean missing into NaN. Pass n handles each feature's nth interval.
void OnnxFeatures::mark_missing() {
  std::vector<std::vector<double>> lows;
  std::vector<std::vector<double>> highs;
  for (size_t column = 0; column < held_.size(); ++column) {
    size_t pass = 0;
    for (auto [low, high] : schema_.features[held_[column]].missing_numbers()) {
      if (pass == lows.size()) {
        lows.emplace_back(held_.size(), HUGE_VAL);
        highs.emplace_back(held_.size(), -HUGE_VAL);
      }
      lows[pass][column] = low;
      highs[pass++][column] = high;
    }
  }
  for (size_t pass = 0; pass < lows.size(); ++pass) {
    const std::string is_marker =
        graph_.add_node("And", {graph_.add_node("GreaterOrEqual", {numbers_, constant(lows[pass])}),
                                graph_.add_node("LessOrEqual", {numbers_, constant(highs[pass])})});
    numbers_ = graph_.add_node("Where", {is_marker, constant({NAN}), numbers_});
  }
}

// Whether the feature's values are a column of numbers_ as it stands.
bool OnnxFeatures::is_plain(size_t feature) const {
  if (feature >= schema_.features.size() || texts_.contains(feature)) return false;
  const Field& field = schema_.features[feature];
  return !field.is_categorical() && !(field.ordered && field.foreign.library == Library::kNone);
}

int64_t OnnxFeatures::place(size_t feature) const {
  return std::ranges::lower_bound(held_, feature) - held_.begin();
}

std::string OnnxFeatures::given(size_t feature) {
  return graph_.add_node("Gather", {numbers_, graph_.add_constant(Integers{place(feature)})},
                         {{"axis", int64_t{1}}});
}

// Adds the given numbers as int64, with kNoCode for those that can be no code. An imported model
// truncates its codes, and LightGBM does so toward zero.
std::string OnnxFeatures::whole_codes(size_t feature) {
  constexpr double kPastCodes = 0x1p31;
  const Library library = schema_.features[feature].foreign.library;
  std::string numbers = given(feature);
  const std::string size = graph_.add_node("Abs", {numbers});
  if (library == Library::kLightgbm)
    numbers = graph_.add_node(
        "Where", {graph_.add_node("Greater", {numbers, constant({-1})}), size, numbers});
  const std::string whole = graph_.add_node("Floor", {numbers});
  std::string is_code = graph_.add_node("Less", {size, constant({kPastCodes})});
  if (library == Library::kNone)
    is_code = graph_.add_node("And", {is_code, graph_.add_node("Equal", {whole, numbers})});
  return graph_.add_cast(graph_.add_node("Where", {is_code, whole, constant({kNoCode})}), kInt64);
}

std::string OnnxFeatures::codes_of_numbers(size_t feature) {
  const Field& field = schema_.features[feature];
  const int64_t other = field.has_code_for_others() ? std::ssize(field.labels) : kMissingCode;
  const std::vector<int64_t> numbers = input_codes(field);
  Integers keys{kNoCode};  // so that the list is never empty
  Integers positions{other};
  for (size_t label = 0; label < numbers.size(); ++label) {
    if (numbers[label] == kNoCode) continue;
    keys.push_back(numbers[label]);
    positions.push_back(static_cast<int64_t>(label));
  }
  std::string found = graph_.add_node(
      "ml.LabelEncoder", {whole_codes(feature)},
      {{"keys_int64s", keys}, {"values_int64s", positions}, {"default_int64", other}});
  if (other == kMissingCode) return found;
  return graph_.add_node("Where", {graph_.add_node("IsNaN", {to_float(given(feature))}),
                                   graph_.add_integer(kMissingCode), found});
}

// Adds a category's codes as (rows, 1) of int64, with kMissingCode for missing.
std::string OnnxFeatures::codes(size_t feature) {
  std::string& name = codes_[feature];
  if (name.empty()) {
    name = texts_.contains(feature)
               ? add_label_codes(graph_, texts_[feature], schema_.features[feature])
               : codes_of_numbers(feature);
  }
  return name;
}

std::string OnnxFeatures::label_positions(size_t feature) {
  const std::string known = codes(feature);
  return graph_.add_node("Where",
                         {graph_.add_node("Equal", {known, graph_.add_integer(kMissingCode)}),
                          graph_.add_integer(std::ssize(schema_.features[feature].labels)), known});
}

std::string OnnxFeatures::items(size_t feature) {
  return add_bag_items(graph_, texts_.at(feature), schema_.features[feature]);
}

std::string OnnxFeatures::value(size_t feature) {
  if (is_plain(feature)) return given(feature);
  if (feature < schema_.features.size()) {
    const std::string known = codes(feature);
    return graph_.add_node("Where",
                           {graph_.add_node("Equal", {known, graph_.add_integer(kMissingCode)}),
                            constant({NAN}), graph_.add_cast(known, type_)});
  }
  // A model that derives features is never exported in floats.
  const Derived& derived = schema_.derived[feature - schema_.features.size()];
  if (derived.is_of_time()) return add_calendar_part(graph_, given(derived.source), derived.kind);
  if (const Field& source = schema_.features[derived.source]; source.vocabulary) {
    if (!texts_.contains(derived.source))
      fail_usage("a matrix cannot hold the text {}; export to onnx-columns", quote(source.name));
    return words_.try_emplace(derived.source, graph_, texts_[derived.source], *source.vocabulary)
        .first->second.score(derived.by_code);
  }
  std::vector<double> by_position = derived.by_code;
  std::ranges::rotate(by_position, by_position.begin() + 1);
  return graph_.add_node("Gather", {constant(by_position), label_positions(derived.source)});
}

std::pair<std::string, Integers> OnnxFeatures::side_by_side(const std::vector<uint32_t>& features) {
  Texts parts;
  if (!held_.empty()) parts.push_back(numbers_);
  Integers columns(schema_.features.size() + schema_.derived.size());
  int64_t width = std::ssize(held_);
  for (const uint32_t feature : features) {
    columns[feature] = is_plain(feature) ? place(feature) : width++;
    if (!is_plain(feature)) parts.push_back(value(feature));
  }
  return {graph_.add_joined(parts), columns};
}

std::string OnnxFeatures::constant(const std::vector<double>& values) {
  if (are_doubles()) return graph_.add_doubles(values);
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), as_float);
  return graph_.add_constant(floats);
}

std::string OnnxFeatures::to_float(const std::string& value) {
  return are_doubles() ? graph_.add_cast(value, kFloat) : value;
}

}  // namespace gradfold

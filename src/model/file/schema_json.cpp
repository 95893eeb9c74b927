#include "model/file/schema_json.h"

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "model/file/json.h"

namespace gradfold {
namespace {

// The safetensors library refuses a header of over 100 MB, where quotes and backslashes double.
constexpr size_t kLongestSchemaInHeader = size_t{1} << 24;

constexpr std::array<std::string_view, 3> kDateOrderNames{"", "dmy", "mdy"};

nlohmann::json notation_to_json(const Notation& notation) {
  nlohmann::json json = nlohmann::json::object();
  if (notation.decimal != 0) json["decimal"] = std::string(1, notation.decimal);
  if (notation.order != DateOrder::kUnknown)
    json["date_order"] = kDateOrderNames[static_cast<size_t>(notation.order)];
  if (!notation.unit.empty()) json["unit"] = notation.unit;
  if (!notation.missing.empty()) json["missing"] = notation.missing;
  if (!notation.encoding.empty()) json["encoding"] = notation.encoding;
  return json;
}

Notation notation_from_json(const nlohmann::json& json) {
  const std::string decimal = json.value("decimal", "");
  if (!decimal.empty() && decimal != "." && decimal != ",") fail("a decimal mark is not . or ,");
  return {decimal[0], enum_named<DateOrder>(json.value("date_order", ""), kDateOrderNames),
          json.value("unit", ""), json.value("missing", std::vector<std::string>()),
          json.value("encoding", "")};
}

constexpr std::array<std::string_view, 3> kLibraryNames{"", "lightgbm", "xgboost"};

// Calls visit(key, flag, its usual value) for each flag of a field. Only unusual ones are stored.
template <class SomeField, class Visit>
void for_each_flag(SomeField& field, const Visit& visit) {
  visit("ordered", field.ordered, false);
  visit("labels_are_text", field.labels_are_text, false);
  visit("codes_are_positions", field.codes_are_positions, false);
  visit("unseen_is_missing", field.foreign.unseen_is_missing, true);
  visit("numbers_are_codes", field.foreign.numbers_are_codes, false);
  visit("labels_are_codes", field.foreign.labels_are_codes, false);
  visit("takes_frame_codes", field.foreign.takes_frame_codes, false);
  visit("labels_may_move", field.foreign.labels_may_move, false);
}

nlohmann::json field_to_json(const Field& field) {
  nlohmann::json json{{"name", field.name}, {"type", field_type_name(field.type)}};
  if (!field.labels.empty()) json["labels"] = field.labels;
  for_each_flag(field, [&](const char* key, bool flag, bool usual) {
    if (flag != usual) json[key] = flag;
  });
  const ForeignRules& foreign = field.foreign;
  if (foreign.library != Library::kNone)
    json["library"] = kLibraryNames[static_cast<size_t>(foreign.library)];
  if (foreign.empty_label) json["empty_label"] = *foreign.empty_label;
  if (foreign.missing) json["missing_between"] = {foreign.missing->low, foreign.missing->high};
  if (!field.separator.empty()) json["separator"] = field.separator;
  if (field.type == FieldType::kImage)
    json["shape"] = {field.shape.channels, field.shape.height, field.shape.width};
  if (field.notation) json["notation"] = notation_to_json(*field.notation);
  return json;
}

Field field_from_json(const nlohmann::json& json) {
  const nlohmann::json axes = json.value("shape", nlohmann::json::array({0U, 1U, 1U}));
  Field field{.name = json.at("name").get<std::string>(),
              .type = enum_named<FieldType>(json.at("type").get<std::string>(), kFieldTypeNames),
              .labels = json.value("labels", std::vector<std::string>()),
              .foreign = {enum_named<Library>(json.value("library", ""), kLibraryNames)},
              .separator = json.value("separator", ""),
              .shape = {as_count(axes.at(1)), as_count(axes.at(2)), as_count(axes.at(0))}};
  for_each_flag(field,
                [&](const char* key, bool& flag, bool usual) { flag = json.value(key, usual); });
  if (json.contains("empty_label")) {
    if (as_count(json["empty_label"]) >= field.labels.size()) fail("an empty label has no code");
    field.foreign.empty_label = json["empty_label"].get<uint32_t>();
  }
  if (json.contains("missing_between")) {
    const nlohmann::json& ends = json["missing_between"];
    field.foreign.missing = Interval{ends.at(0).get<double>(), ends.at(1).get<double>()};
  }
  if (json.contains("notation"))
    field.notation = std::make_shared<const Notation>(notation_from_json(json["notation"]));
  return field;
}

std::string words_name(size_t feature) { return fmt::format("words.{}", feature); }
std::string lookup_name(size_t derived) { return fmt::format("derived.{}", derived); }

}  // namespace

void put_schema(TensorFile& file, const Schema& schema) {
  nlohmann::json json{{"features", nlohmann::json::array()},
                      {"target", field_to_json(schema.target)}};
  for (const Field& feature : schema.features) json["features"].push_back(field_to_json(feature));
  if (!schema.targets.empty()) json["targets"] = schema.targets;
  if (!schema.offsets.empty()) json["offsets"] = schema.offsets;
  if (schema.sparse_width > 0) json["sparse_width"] = schema.sparse_width;
  if (schema.float_edges) json["float_edges"] = true;
  for (size_t index = 0; index < schema.derived.size(); ++index) {
    const Derived& derived = schema.derived[index];
    json["derived"].push_back(
        {{"source", derived.source}, {"kind", Derived::kNames[static_cast<size_t>(derived.kind)]}});
    if (derived.kind == Derived::Kind::kLookup) file.put(lookup_name(index), derived.by_code);
    if (derived.kind == Derived::Kind::kWords) file.put_narrow(lookup_name(index), derived.by_code);
  }
  for (size_t feature = 0; feature < schema.features.size(); ++feature) {
    if (const auto& vocabulary = schema.features[feature].vocabulary)
      file.put(words_name(feature), vocabulary->buckets());
  }
  std::string text = json.dump();
  if (text.size() > kLongestSchemaInHeader) {
    file.put("schema", std::vector<uint8_t>(text.begin(), text.end()));
  } else {
    file.set_metadata("schema", std::move(text));
  }
}

Schema get_schema(const TensorFile& file) {
  const nlohmann::json json = parse_json(
      file.has("schema") ? file.bytes_of("schema", dtype_of<uint8_t>()) : file.metadata("schema"));
  Schema schema{.features = {},
                .target = field_from_json(json.at("target")),
                .targets = json.value("targets", std::vector<std::string>()),
                .offsets = json.value("offsets", std::vector<std::string>()),
                .sparse_width = as_count(json.value("sparse_width", nlohmann::json(0U))),
                .float_edges = json.value("float_edges", false)};
  for (const nlohmann::json& feature : json.at("features")) {
    const std::string words = words_name(schema.features.size());
    Field& field = schema.features.emplace_back(field_from_json(feature));
    if (file.has(words)) field.vocabulary = std::make_shared<Vocabulary>(file.get<uint32_t>(words));
  }
  for (const nlohmann::json& derived : json.value("derived", nlohmann::json::array())) {
    const auto kind =
        enum_named<Derived::Kind>(derived.at("kind").get<std::string>(), Derived::kNames);
    const std::string table = lookup_name(schema.derived.size());
    Derived& added = schema.derived.emplace_back(Derived{as_count(derived.at("source")), kind});
    if (!added.is_of_time()) added.by_code = file.get<double>(table);
  }
  return schema;
}

}  // namespace gradfold

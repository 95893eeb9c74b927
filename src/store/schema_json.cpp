#include "store/schema_json.h"

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "store/json.h"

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
  return json;
}

Notation notation_from_json(const nlohmann::json& json) {
  const std::string decimal = json.value("decimal", "");
  if (!decimal.empty() && decimal != "." && decimal != ",") fail("a decimal mark is not . or ,");
  return {decimal[0], enum_named<DateOrder>(json.value("date_order", ""), kDateOrderNames),
          json.value("unit", ""), json.value("missing", std::vector<std::string>())};
}

nlohmann::json field_to_json(const Field& field) {
  nlohmann::json json{{"name", field.name}, {"type", field_type_name(field.type)}};
  if (!field.labels.empty()) json["labels"] = field.labels;
  if (field.ordered) json["ordered"] = true;
  if (!field.foreign.unseen_is_missing) json["unseen_is_missing"] = false;
  if (field.foreign.numbers_are_codes) json["numbers_are_codes"] = true;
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
              .ordered = json.value("ordered", false),
              .foreign = {.unseen_is_missing = json.value("unseen_is_missing", true),
                          .numbers_are_codes = json.value("numbers_are_codes", false)},
              .separator = json.value("separator", ""),
              .shape = {as_count(axes.at(1)), as_count(axes.at(2)), as_count(axes.at(0))}};
  if (json.contains("notation"))
    field.notation = std::make_shared<const Notation>(notation_from_json(json["notation"]));
  return field;
}

std::string lookup_name(size_t derived) { return fmt::format("derived.{}", derived); }

}  // namespace

void put_schema(TensorFile& file, const Schema& schema) {
  nlohmann::json json{{"features", nlohmann::json::array()},
                      {"target", field_to_json(schema.target)}};
  for (const Field& feature : schema.features) json["features"].push_back(field_to_json(feature));
  if (!schema.targets.empty()) json["targets"] = schema.targets;
  if (!schema.offsets.empty()) json["offsets"] = schema.offsets;
  if (schema.sparse_width > 0) json["sparse_width"] = schema.sparse_width;
  for (size_t index = 0; index < schema.derived.size(); ++index) {
    const Derived& derived = schema.derived[index];
    json["derived"].push_back(
        {{"source", derived.source}, {"kind", Derived::kNames[static_cast<size_t>(derived.kind)]}});
    if (derived.kind == Derived::Kind::kLookup) file.put(lookup_name(index), derived.by_code);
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
      file.has("schema") ? file.bytes_of("schema", kDtype<uint8_t>) : file.metadata("schema"));
  Schema schema{.features = {},
                .target = field_from_json(json.at("target")),
                .targets = json.value("targets", std::vector<std::string>()),
                .offsets = json.value("offsets", std::vector<std::string>()),
                .sparse_width = as_count(json.value("sparse_width", nlohmann::json(0U)))};
  for (const nlohmann::json& feature : json.at("features"))
    schema.features.push_back(field_from_json(feature));
  for (const nlohmann::json& derived : json.value("derived", nlohmann::json::array())) {
    const auto kind =
        enum_named<Derived::Kind>(derived.at("kind").get<std::string>(), Derived::kNames);
    schema.derived.push_back({as_count(derived.at("source")), kind,
                              kind == Derived::Kind::kLookup
                                  ? file.get<double>(lookup_name(schema.derived.size()))
                                  : std::vector<double>()});
  }
  return schema;
}

}  // namespace gradfold

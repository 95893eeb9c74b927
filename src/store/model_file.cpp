#include "store/model_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/files.h"
#include "core/option_specs.h"
#include "core/text.h"
#include "model/model_state.h"
#include "store/forest_tensors.h"

namespace gradfold {
namespace {

using Json = nlohmann::json;  // keeps keys sorted

template <class Enum, size_t kCount>
Enum enum_named(const Json& name, const std::array<std::string_view, kCount>& names) {
  const auto found = std::find(names.begin(), names.end(), name.get<std::string>());
  if (found == names.end()) fail("it uses {}, which this version does not know", name.dump());
  return static_cast<Enum>(found - names.begin());
}

Json field_to_json(const Field& field) {
  Json json{{"name", field.name}, {"type", field_type_name(field.type)}};
  if (!field.labels.empty()) json["labels"] = field.labels;
  if (!field.unseen_is_missing) json["unseen_is_missing"] = false;
  return json;
}

Field field_from_json(const Json& json) {
  return {json.at("name").get<std::string>(),
          enum_named<FieldType>(json.at("type"), kFieldTypeNames),
          json.value("labels", std::vector<std::string>()), json.value("unseen_is_missing", true)};
}

ModelParts read_parts(const TensorFile& file) {
  if (file.metadata("format") != "gradfold") fail("it is not a Gradfold model");
  const std::string& version = file.metadata("format_version");
  if (version != std::to_string(kFormatVersion)) {
    fail("it has format version {}, and this Gradfold reads version {}; upgrade Gradfold", version,
         kFormatVersion);
  }
  if (file.metadata("family") != "trees") {
    fail("it holds a model of the family {}; upgrade Gradfold", quote(file.metadata("family")));
  }
  ModelParts parts;
  const Json schema = Json::parse(file.metadata("schema"));
  for (const Json& feature : schema.at("features"))
    parts.schema.features.push_back(field_from_json(feature));
  parts.schema.target = field_from_json(schema.at("target"));
  const auto options =
      Json::parse(file.metadata("options")).get<std::map<std::string, std::string>>();
  for (const auto& [name, value] : options) parts.options.set(name, value);
  const Json link = Json::parse(file.metadata("link"));
  parts.link = {enum_named<Link::Kind>(link.at("kind"), Link::kNames),
                link.at("scale").get<double>()};
  parts.forest = get_forest(file);
  return parts;
}

}  // namespace

std::string serialise_model(const Model& model) {
  const ModelState& state = state_of(model);
  Json schema{{"features", Json::array()}, {"target", field_to_json(state.schema.target)}};
  for (const Field& feature : state.schema.features)
    schema["features"].push_back(field_to_json(feature));
  const Json link{{"kind", Link::kNames[static_cast<size_t>(state.link.kind)]},
                  {"scale", state.link.scale}};

  TensorFile file;
  file.set_metadata("format", "gradfold");
  file.set_metadata("format_version", std::to_string(kFormatVersion));
  file.set_metadata("family", "trees");
  file.set_metadata("schema", schema.dump());
  file.set_metadata("options", Json(options_as_text(state.options)).dump());
  file.set_metadata("link", link.dump());
  put_forest(file, state.forest);
  return file.serialise();
}

Model parse_model(std::string_view bytes, std::string_view source) {
  try {
    return make_model(read_parts(TensorFile::parse(bytes)));
  } catch (const Error& error) {
    fail("cannot load {}: {}", source, error.what());
  } catch (const Json::exception& error) {
    fail("cannot load {}: its metadata is malformed ({})", source, error.what());
  }
}

bool looks_like_model(std::string_view bytes) {
  return bytes.size() > 8 && bytes[7] == '\0' && bytes[8] == '{';
}

void Model::save(const std::string& path) const { write_file(path, serialise_model(*this)); }

std::vector<std::byte> Model::to_bytes() const {
  const std::string file = serialise_model(*this);
  const auto bytes = std::as_bytes(std::span(file));
  return {bytes.begin(), bytes.end()};
}

Model load(const std::string& path) { return parse_model(read_file(path), path); }

Model load(std::span<const std::byte> bytes) {
  return parse_model({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, "the model");
}

}  // namespace gradfold

#include "model/file/model_file.h"

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "model/file/forest_tensors.h"
#include "model/file/json.h"
#include "model/file/net_tensors.h"
#include "model/file/schema_json.h"
#include "model/model_state.h"
#include "options/declarations.h"

namespace gradfold {
namespace {

using Json = nlohmann::json;  // keeps keys sorted

ModelParts read_parts(const TensorFile& file) {
  check_version(file);
  if (file.metadata("family") != "trees" && file.metadata("family") != "net") {
    fail("it holds a model of the family {}; upgrade Gradfold", quote(file.metadata("family")));
  }
  ModelParts parts;
  parts.schema = get_schema(file);
  for (const auto& [name, value] : parse_texts(file.metadata("options")))
    set_option(parts.options, name, value);
  const Json link = parse_json(file.metadata("link"));
  parts.link = {enum_named<Link::Kind>(link.at("kind").get<std::string>(), Link::kNames),
                link.at("scale").get<double>()};
  if (file.metadata("family") == "net") {
    parts.net = get_net(file);
  } else {
    parts.forest = get_forest(file);
  }
  return parts;
}

}  // namespace

void check_version(const TensorFile& file) {
  if (file.metadata("format") != "gradfold") fail("it is not a Gradfold model");
  const std::string& version = file.metadata("format_version");
  if (const int64_t number = parse_integer(version).value_or(0);
      number < 1 || number > kFormatVersion) {
    fail("it has format version {}, and this Gradfold reads up to version {}; upgrade Gradfold",
         version, kFormatVersion);
  }
}

std::string model_identity(const Model& model) {
  TensorFile file = model_tensors(model);
  file.set_metadata("format_version", "1");
  return file.serialise();
}

Model model_of(const TensorFile& file) { return make_model(read_parts(file)); }

TensorFile model_tensors(const Model& model) {
  const ModelState& state = state_of(model);
  const Json link{{"kind", Link::kNames[static_cast<size_t>(state.link.kind)]},
                  {"scale", state.link.scale}};

  TensorFile file;
  put_schema(file, state.schema);
  file.set_metadata("format", "gradfold");
  file.set_metadata("format_version", std::to_string(kFormatVersion));
  file.set_metadata("family", state.net ? "net" : "trees");
  file.set_metadata("options", Json(options_as_text(state.options)).dump());
  file.set_metadata("link", link.dump());
  state.net ? put_net(file, *state.net) : put_forest(file, state.forest);
  return file;
}

std::string serialise_model(const Model& model) { return model_tensors(model).serialise(); }

void Model::save(const std::string& path) const { write_file(path, serialise_model(*this)); }

std::vector<std::byte> Model::to_bytes() const {
  const std::string file = serialise_model(*this);
  const auto bytes = std::as_bytes(std::span(file));
  return {bytes.begin(), bytes.end()};
}

}  // namespace gradfold

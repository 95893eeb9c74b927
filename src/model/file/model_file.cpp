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

std::string band_name(size_t band) { return fmt::format("errors.{}", band); }

void put_errors(TensorFile& file, const HeldOutErrors& errors) {
  if (!errors.edges.empty()) file.put("errors.edges", errors.edges);
  for (size_t band = 0; band < errors.bands.size(); ++band)
    file.put(band_name(band), errors.bands[band]);
}

HeldOutErrors get_errors(const TensorFile& file) {
  HeldOutErrors errors;
  if (file.has("errors.edges")) errors.edges = file.get<double>("errors.edges");
  while (file.has(band_name(errors.bands.size())))
    errors.bands.push_back(file.get<double>(band_name(errors.bands.size())));
  return errors;
}

}  // namespace

Model model_of(const TensorFile& file) {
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
  parts.foreign_objective = link.value("foreign_objective", "");
  if (file.metadata("family") == "net") {
    parts.net = get_net(file);
  } else {
    parts.forest = get_forest(file);
    parts.blend_nets = get_blend_nets(file);
    parts.errors = get_errors(file);
  }
  return make_model(std::move(parts));
}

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

TensorFile model_tensors(const Model& model) {
  const ModelState& state = state_of(model);
  Json link{{"kind", Link::kNames[static_cast<size_t>(state.link.kind)]},
            {"scale", state.link.scale}};
  if (!state.foreign_objective.empty()) link["foreign_objective"] = state.foreign_objective;

  TensorFile file;
  put_schema(file, state.schema);
  file.set_metadata("format", "gradfold");
  file.set_metadata("format_version", std::to_string(kFormatVersion));
  file.set_metadata("family", state.net ? "net" : "trees");
  file.set_metadata("options", Json(options_as_text(state.options)).dump());
  file.set_metadata("link", link.dump());
  // Format version 1 had no effort, and its models must keep their bytes for model_identity.
  const bool narrow = state.options.trees.effort.is_set();
  state.net ? put_net(file, *state.net) : put_forest(file, state.forest, "", narrow);
  put_blend_nets(file, state.blend_nets);
  put_errors(file, state.errors);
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

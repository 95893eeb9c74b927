#include "model/file/model_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "chess/recognition.h"
#include "core/fail.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "interchange/engines/engine_nets.h"
#include "interchange/foreign.h"
#include "model/file/forest_tensors.h"
#include "model/file/json.h"
#include "model/file/net_tensors.h"
#include "model/file/schema_json.h"
#include "model/model_state.h"
#include "options/option_specs.h"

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
    parts.options.set(name, value);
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

bool is_lightgbm(std::string_view bytes) {
  return bytes.starts_with("tree\n") || bytes.starts_with("tree\r");
}

bool is_json(std::string_view bytes) {
  return bytes.starts_with("{") && bytes.substr(0, 8).find('\0') == std::string_view::npos;
}

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes[7] == '\0' && bytes[8] == '{';
}

ModelParts read_any_format(std::string_view bytes) {
  if (is_stockfish_net(bytes)) return import_stockfish(bytes);
  if (is_lightgbm(bytes)) return import_lightgbm(bytes);
  if (is_json(bytes)) return import_xgboost(bytes);
  if (is_safetensors(bytes)) return read_parts(TensorFile::parse(bytes));
  if (bytes.starts_with("{L"))
    fail("it is XGBoost's binary UBJSON; save it under a name that ends in .json");
  if (const auto kind = chess::identify_any(bytes))
    fail("it is {}", describe_mismatch(*kind, Content::kModel));
  fail("it is not a Gradfold model, LightGBM text, XGBoost JSON or a Stockfish 15.1 net");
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

Model parse_model(std::string_view bytes, std::string_view source) {
  try {
    return make_model(read_any_format(bytes));
  } catch (const Error& error) {
    fail("cannot load {}: {}", source, error.what());
  } catch (const Json::exception& error) {
    fail("cannot load {}: its JSON is malformed ({})", source, error.what());
  }
}

int64_t format_version_of(std::string_view bytes) {
  if (!is_safetensors(bytes)) return kFormatVersion;
  return parse_integer(TensorFile::parse(bytes).metadata("format_version")).value_or(0);
}

bool looks_like_model(std::string_view bytes) {
  return is_safetensors(bytes) || is_lightgbm(bytes) || is_json(bytes) || is_stockfish_net(bytes);
}

bool stores_trees(std::string_view bytes) {
  // Quotes inside the other values are escaped, so this can only be the key.
  return is_lightgbm(bytes) || is_json(bytes) ||
         (is_safetensors(bytes) && bytes.find(R"("family":"trees")") != std::string_view::npos);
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

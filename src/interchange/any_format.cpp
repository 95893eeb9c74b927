// Tells the formats of model files apart, and reads any of them.
#include <nlohmann/json.hpp>

#include "chess/recognition.h"
#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/text.h"
#include "interchange/engines/engine_nets.h"
#include "interchange/foreign.h"
#include "interchange/ubjson.h"
#include "model/file/model_file.h"

namespace gradfold {
namespace {

bool is_lightgbm(std::string_view bytes) {
  return bytes.starts_with("tree\n") || bytes.starts_with("tree\r");
}

bool is_json(std::string_view bytes) {
  return bytes.starts_with("{") && bytes.substr(0, 8).find('\0') == std::string_view::npos;
}

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes[7] == '\0' && bytes[8] == '{';
}

Model read_any_format(std::string_view bytes) {
  if (is_stockfish_net(bytes)) return make_model(import_stockfish(bytes));
  if (is_lightgbm(bytes)) return make_model(import_lightgbm(bytes));
  if (is_safetensors(bytes)) return model_of(TensorFile::parse(bytes));
  if (is_json(bytes) || is_ubjson(bytes)) return make_model(import_xgboost(bytes));
  if (const auto kind = chess::identify_any(bytes))
    fail("it is {}", describe_mismatch(*kind, Content::kModel));
  fail(
      "it is not a Gradfold model, LightGBM text, XGBoost JSON or UBJSON, or a Stockfish net. For "
      "a file of bullet's, give its shape with --net");
}

}  // namespace

Model parse_model(std::string_view bytes, std::string_view source) {
  try {
    return read_any_format(bytes);
  } catch (const Error& error) {
    fail("cannot load {}: {}", source, error.what());
  } catch (const nlohmann::json::exception& error) {
    fail("cannot load {}: its JSON is malformed ({})", source, error.what());
  }
}

int64_t format_version_of(std::string_view bytes) {
  if (!is_safetensors(bytes)) return kFormatVersion;
  return parse_integer(TensorFile::parse(bytes).metadata("format_version")).value_or(0);
}

bool looks_like_model(std::string_view bytes) {
  return is_safetensors(bytes) || is_lightgbm(bytes) || is_json(bytes) || is_ubjson(bytes) ||
         is_stockfish_net(bytes);
}

Model load(const std::string& path) { return parse_model(read_file(path), path); }

Model load_with_shape(const std::string& path, const std::optional<GraphSpec>& shape) {
  const std::string bytes = read_file(path);
  if (!shape || family_of(*shape) != kChessNets || is_stockfish_net(bytes) ||
      (is_safetensors(bytes) && bytes.substr(9).starts_with('"')))
    return parse_model(bytes, path);
  auto net = std::make_shared<NetModel>(*shape);
  const RawLayout layout = headerless_layout(*net);
  const Range sizes = raw_sizes(net->network, layout);
  if (bytes.size() != sizes.begin && bytes.size() != sizes.end) {
    fail(
        "cannot load {}: it is no Gradfold or Stockfish net, and has {} bytes where the weights of "
        "this net have {}; give the net that it was trained as",
        path, bytes.size(), sizes.end);
  }
  try {
    read_raw(bytes, layout, net->network);
  } catch (const Error& error) {
    fail("cannot load {}: {}; give the net that it was trained as", path, error.what());
  }
  return make_model(imported_chess_net(std::move(net), *shape));
}

Model load(std::span<const std::byte> bytes) {
  return parse_model({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, "the model");
}

}  // namespace gradfold

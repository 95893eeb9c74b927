#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "interchange/engines/engine_nets.h"
#include "interchange/foreign.h"
#include "interchange/onnx/onnx_export.h"

namespace gradfold {
namespace {

Exported export_net(const NetModel& net, const std::string& format, const FitSpec& options) {
  if (format == "nnue") return export_engine_net(net, *to_stockfish(net));
  if (format == "bullet") return export_engine_net(net, *to_bullet(net));
  if (format != "raw")
    fail_usage("a network cannot be exported as {}; use onnx, raw, nnue or bullet", format);
  const GraphSpec graph =
      options.sources.net.is_set() ? load_graph(*options.sources.net) : net.graph;
  return export_raw(net, read_raw_layout(net.network, graph.exports));
}

// Returns a copy of the model in which only the words of the option `na` mean missing.
ModelParts with_missing_words(ModelParts model, const FitSpec& options) {
  for (Field& feature : model.schema.features) {
    Notation notation = feature.notation ? *feature.notation : Notation();
    notation.missing = *options.reading.na;
    feature.notation = std::make_shared<const Notation>(std::move(notation));
    if (feature.foreign.library != Library::kNone) feature.foreign.missing.reset();
  }
  return model;
}

}  // namespace

std::vector<Score> export_model(const ModelParts& stored, const std::string& path,
                                const std::string& format, const FitSpec& options) {
  std::vector<std::string> formats{"lightgbm", "nnue", "bullet", "raw"};
  formats.insert(formats.begin() + 1, kOnnxFormats.begin(), kOnnxFormats.end());
  if (std::find(formats.begin(), formats.end(), format) == formats.end())
    fail_usage("unknown export format {}; {}", quote(format), suggest(format, formats));
  if (options.sources.net.is_set() && format != "raw")
    fail_usage("net gives the layout of a raw export alone");
  const bool is_onnx = format.starts_with("onnx");
  const std::vector<std::string> offsets =
      options.columns.init_score.is_set() ? offset_names(options.columns) : stored.schema.offsets;
  if (!offsets.empty() && !is_onnx) {
    fail(
        "the format {} cannot add a column of offsets to the scores; export to onnx, or pass "
        "--init-score none and add them to the raw scores where the export is used",
        format);
  }
  std::optional<ModelParts> reworded;
  if (options.reading.na.is_set()) reworded = with_missing_words(stored, options);
  const ModelParts& model = reworded ? *reworded : stored;
  if (!model.net && !is_onnx && format != "lightgbm")
    fail_usage("trees cannot be exported as {}; use lightgbm or onnx", format);
  const Exported exported = is_onnx     ? Exported{export_onnx(model, format, offsets)}
                            : model.net ? export_net(*model.net, format, options)
                                        : Exported{export_lightgbm(model)};
  write_file(path, exported.bytes);
  return exported.errors;
}

}  // namespace gradfold

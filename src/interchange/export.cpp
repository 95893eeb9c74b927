#include <algorithm>

#include "core/fail.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "interchange/engines/engine_nets.h"
#include "interchange/foreign.h"
#include "options/option_specs.h"

namespace gradfold {
namespace {

Exported export_net(const NetModel& net, const std::string& format, const Options& options) {
  if (format == "nnue") return export_engine_net(net, *to_stockfish(net));
  if (format == "bullet") return export_engine_net(net, *to_bullet(net));
  if (format != "raw")
    fail_usage("a network cannot be exported as {}; use onnx, raw, nnue or bullet", format);
  return export_raw(net, is_set(options, "net") ? load_graph(get_text(options, "net")).exports
                                                : net.graph.exports);
}

Exported export_trees(const ModelParts& model, const std::string& format) {
  if (format != "lightgbm")
    fail_usage("trees cannot be exported as {}; use lightgbm or onnx", format);
  return {export_lightgbm(model)};
}

// The model, to which only the words of the option `na` mean missing.
ModelParts with_missing_words(ModelParts model, const Options& options) {
  const auto notation =
      std::make_shared<const Notation>(Notation{.missing = get_list(options, "na")});
  for (Field& feature : model.schema.features) {
    feature.notation = notation;
    feature.foreign.missing.reset();
  }
  return model;
}

}  // namespace

std::vector<Score> Model::export_to(const std::string& path, const std::string& format,
                                    const Options& options) const {
  const std::vector<std::string> formats{"lightgbm", "onnx", "onnx64", "nnue", "bullet", "raw"};
  if (std::find(formats.begin(), formats.end(), format) == formats.end())
    fail_usage("unknown export format {}; {}", quote(format), suggest(format, formats));
  if (is_set(options, "net") && format != "raw")
    fail_usage("net gives the layout of a raw export alone");
  const bool is_onnx = format.starts_with("onnx");
  if (!state_->schema.derived.empty() && (is_onnx || format == "lightgbm")) {
    fail(
        "the format {} cannot carry what this model derives from {}; train it with derive_features "
        "off (--derive-features=false), or with n_estimators set",
        format, quote(state_->schema.features[state_->schema.derived.front().source].name));
  }
  if (!(is_set(options, "init_score") ? offset_names(options) : state_->schema.offsets).empty()) {
    fail(
        "the format {} cannot add a column of offsets to the scores; pass --init-score none, and "
        "add them to the raw scores where the export is used",
        format);
  }
  std::optional<ModelParts> reworded;
  if (is_set(options, "na"))
    reworded = with_missing_words(static_cast<const ModelParts&>(*state_), options);
  const ModelParts& model = reworded ? *reworded : static_cast<const ModelParts&>(*state_);
  const Exported exported = is_onnx     ? Exported{export_onnx(model, format == "onnx64")}
                            : model.net ? export_net(*model.net, format, options)
                                        : export_trees(model, format);
  write_file(path, exported.bytes);
  return exported.errors;
}

}  // namespace gradfold

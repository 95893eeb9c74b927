#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gradfold/api.h"
#include "gradfold/context.h"
#include "gradfold/options.h"
#include "gradfold/table.h"

namespace gradfold {

struct ModelState;

/// What a prediction gives.
enum class Output {
  kValue,  ///< a regression's value, or a probability for each class
  kRaw,    ///< scores before the link function; a binary model has one
};

/// How a feature's importance is measured.
enum class Importance {
  kSplits,  ///< the number of splits on the feature
  kGain,    ///< how much they lowered the training loss
};

/// A trained model. It never changes, so any number of threads may use it at once. A function that
/// takes a table throws if a feature's column is absent, or holds what the model cannot read. One
/// that is for trees throws for a network.
class GRADFOLD_API Model {
 public:
  /// Returns the columns that the model reads, in order.
  std::vector<std::string> feature_names() const;
  /// A categorical feature's labels in code order; empty for other features. An empty text keeps
  /// the place of a label that the model treats as it treats a missing one.
  const std::vector<std::string>& categories(std::size_t feature) const;
  /// The class labels in output order; empty for a regression.
  const std::vector<std::string>& classes() const;
  /// Values predicted for each row.
  std::size_t outputs(Output output = Output::kValue) const;

  /// Matches columns by name and ignores the others. Returns (rows, outputs), row-major.
  std::vector<double> predict(const Context& context, const Table& table,
                              Output output = Output::kValue) const;

  /// For an automatic fit of one amount. Returns (rows, 2): the ends of intervals that hold that
  /// fraction of new targets, if new rows are like those that the fit held out.
  std::vector<double> predict_interval(const Context& context, const Table& table,
                                       double coverage = 0.9) const;

  /// Predicts on the calling thread and allocates nothing, but for the first call on a thread of a
  /// model that has a network, or to which some number means missing. `rows` is (rows, features)
  /// and `out` is (rows, outputs), both row-major. A category is given by its code; NaN is missing.
  /// A model that adds a column of offsets, or that reads text, needs a table instead. Throws if
  /// the sizes do not fit.
  void predict(std::span<const double> rows, std::span<double> out,
               Output output = Output::kValue) const;
  /// The same for floats.
  void predict(std::span<const float> rows, std::span<double> out,
               Output output = Output::kValue) const;

  /// For trees. Exact SHAP values, as (rows, raw outputs, features + 1). The last is the mean raw
  /// score in training, and with it they add up to the row's. The part of a blend's nets is an
  /// estimate that adds up too, and in the interaction values it lies on the diagonal.
  std::vector<double> explain(const Context& context, const Table& table) const;
  /// Exact SHAP interaction values, as (rows, raw outputs, features + 1, features + 1). A pair's
  /// effect is halved between its two places, and summing the last axis gives `explain`.
  std::vector<double> explain_interactions(const Context& context, const Table& table) const;
  /// The leaf that each row reaches, as (rows, trees).
  std::vector<std::int32_t> leaves(const Context& context, const Table& table) const;
  /// The number of splits on each feature, or their total gain.
  std::vector<double> importances(Importance kind) const;

  /// Scores the model on a table that holds the target. Uses the options `metric`, `eval_at`,
  /// `target`, `weight`, `group` and `init_score`.
  std::vector<Score> evaluate(const Context& context, const Table& table,
                              const Options& options = {}) const;

  /// Writes the model's file, in one step: a failure throws, and leaves what was there before.
  void save(const std::string& path) const;
  /// Returns what save() would write.
  std::vector<std::byte> to_bytes() const;
  /// `format` is "lightgbm" or "onnx" for trees, and "onnx", "raw", "nnue" or "bullet" for a
  /// network. A model of a table also takes "onnx-columns", "onnx64" and "onnx-sparse". A raw
  /// export takes its layout from the option `net`, if that is set. Returns the errors of rounding,
  /// with a tensor's name or "evaluation" as each one's set. Throws, and says what to do instead,
  /// if the format cannot carry the model.
  std::vector<Score> export_to(const std::string& path, const std::string& format,
                               const Options& options = {}) const;

 private:
  friend struct Internals;
  explicit Model(std::shared_ptr<const ModelState> state);
  std::shared_ptr<const ModelState> state_;
};

/// Reads a Gradfold model, or imports LightGBM text, XGBoost JSON or UBJSON, or a Stockfish net.
/// Throws if the file is absent, damaged or of a newer format.
GRADFOLD_API Model load(const std::string& path);
/// The same from memory, which is not kept.
GRADFOLD_API Model load(std::span<const std::byte> bytes);

/// Reads a file for `model` to score: the model's schema, not the file, decides the column types.
GRADFOLD_API Table read_table(const Context& context, const std::string& path, const Model& model,
                              const Options& options = {});

}  // namespace gradfold

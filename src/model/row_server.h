#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/model_state.h"
#include "table/imported_codes.h"

namespace gradfold {

// Predicts from rows of numbers or of texts, which hold the model's features and then its offsets.
// Any number of threads may use it at once.
class RowServer {
 public:
  explicit RowServer(const Model& model);

  const Model& model() const { return model_; }
  const std::vector<std::string>& names() const { return names_; }
  std::string_view type_name(size_t column) const;
  // How many numbers a row has. An image takes one for each of its values.
  size_t row_size() const { return feature_values_ + schema().offsets.size(); }

  // The number that stands for `text` in that column of a row. The empty text is missing.
  double encode(size_t column, std::string_view text) const;

  // `rows` is (count, row_size()), `cells` is (count, names), and `out` is (count, outputs). A null
  // cell is missing. `threads` is as for a Context.
  template <class T>
  void predict(const T* rows, size_t count, Output output, int threads, double* out) const;
  void predict_text(const char* const* cells, size_t count, Output output, int threads,
                    double* out) const;

 private:
  struct Category {
    size_t feature = 0;
    std::optional<ImportedCodes> imported;  // set if rows hold another library's codes
    std::unordered_map<std::string_view, size_t> codes;
  };

  const Schema& schema() const { return state_of(model_).schema; }
  void prepare_row(std::span<double> row, size_t index) const;
  template <class T>
  void predict_slice(const T* rows, Range slice, Output output, double* out) const;
  void sweep(std::span<const double> values, std::span<double> raw) const;

  Model model_;
  Model without_offsets_;
  std::vector<std::string> names_;
  size_t feature_values_;
  std::vector<Category> categories_;  // in the order of their features
};

}  // namespace gradfold

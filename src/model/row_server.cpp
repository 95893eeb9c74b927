#include "model/row_server.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "nets/inputs/table_encoding.h"
#include "table/field_reader.h"
#include "table/label_pool.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kServedSliceValues = size_t{1} << 18;
constexpr size_t kServedSliceRows = 2048;
constexpr size_t kFewestRowsWorthATable = 64;

Model strip_offsets(const Model& model) {
  if (state_of(model).schema.offsets.empty()) return model;
  ModelParts parts = static_cast<const ModelParts&>(state_of(model));
  parts.schema.offsets.clear();
  return make_model(std::move(parts));
}

template <class TextAt>
Column column_of_texts(const std::string& name, size_t rows, const TextAt& text_at) {
  LabelPool labels;
  std::vector<int32_t> codes(rows);
  for (size_t row = 0; row < rows; ++row) {
    const std::string_view text = text_at(row);
    codes[row] = text.empty() ? -1 : labels.code_of(text);
  }
  return {name, ColumnType::kText, {own_chunk(std::move(codes))}, std::move(labels).take()};
}

}  // namespace

RowServer::RowServer(const Model& model)
    : model_(model),
      without_offsets_(strip_offsets(model)),
      names_(model.feature_names()),
      feature_values_(is_image(schema()) ? schema().features[0].shape.size() : names_.size()) {
  if (names_.empty()) fail_usage("this net was not trained on a table, so it takes only batches");
  names_.insert(names_.end(), schema().offsets.begin(), schema().offsets.end());
  for (size_t feature = 0; feature < schema().features.size(); ++feature) {
    const Field& field = schema().features[feature];
    if (field.type != FieldType::kCategory) continue;
    Category& category = categories_.emplace_back();
    category.feature = feature;
    if (field.foreign.library != Library::kNone) category.imported.emplace(field);
    for (size_t code = 0; code < field.labels.size() && !category.imported; ++code)
      category.codes.emplace(field.labels[code], code);
  }
}

std::string_view RowServer::type_name(size_t column) const {
  if (column >= schema().features.size()) return "offset";
  return field_type_name(schema().features[column].type);
}

double RowServer::encode(size_t column, std::string_view text) const {
  if (text.empty()) return kMissing;
  const auto category = std::ranges::lower_bound(categories_, column, {}, &Category::feature);
  if (category != categories_.end() && category->feature == column) {
    if (const auto found = category->codes.find(text); found != category->codes.end())
      return static_cast<double>(found->second);
  }
  // An offset is a plain number, and so is the code of an imported category that has no labels.
  const Field number;
  const std::vector<Field>& features = schema().features;
  const bool is_number = column >= features.size() || features[column].foreign.labels_are_codes;
  const Field& field = is_number ? number : features[column];
  if (field.type > FieldType::kCategory)
    fail_usage("the {} {} is not one number", type_name(column), quote(names_[column]));
  Table table;
  add_columns(table, {column_of_texts(names_[column], 1, [&](size_t) { return text; })});
  double value = 0;
  FieldReader(table, 0, field).read(RowSet(1), 0, {&value, 1});
  return value;
}

// Checks a row's codes, and turns it into the values that the trees or the net read.
void RowServer::prepare_row(std::span<double> row, size_t index) const {
  for (const auto& [feature, marker] : state_of(model_).markers) {
    if (marker.holds(row[feature])) row[feature] = kMissing;
  }
  for (const Category& category : categories_) {
    double& code = row[category.feature];
    const Field& field = schema().features[category.feature];
    const auto codes = static_cast<double>(std::max(field.labels.size(), code_count(field)));
    if (category.imported) {
      code = (*category.imported)(code);
    } else if (!std::isnan(code) && (code < 0 || code >= codes || code != std::floor(code))) {
      fail("row {}: {} is not a code of the category {}; get a label's code from gradfold_encode",
           index, code, quote(field.name));
    }
  }
}

// `values` is (rows, features), and `raw` is (rows, scores).
void RowServer::sweep(std::span<const double> values, std::span<double> raw) const {
  const ModelState& state = state_of(model_);
  Table table;
  table.add_matrix(model_.feature_names(), values);
  std::vector<FieldReader> readers;
  readers.reserve(feature_values_ + schema().derived.size());
  for (size_t feature = 0; feature < feature_values_; ++feature)
    readers.emplace_back(table, feature, Field());
  for (const Derived& derived : schema().derived)
    readers.emplace_back(readers[derived.source]).derive(derived);
  const size_t scores = state.scores();
  state.predict_blocks(Context(1), readers, RowSet(table.rows()),
                       [&](Range block, const double* planes, size_t stride) {
                         for (size_t i = 0; i < block.size() * scores; ++i)
                           raw[block.begin * scores + i] = planes[i % scores * stride + i / scores];
                       });
}

template <class T>
void RowServer::predict_slice(const T* rows, Range slice, Output output, double* out) const {
  const ModelState& state = state_of(model_);
  const size_t scores = state.scores();
  std::vector<double> scratch(slice.size() * (feature_values_ + scores));
  const std::span values = std::span(scratch).first(slice.size() * feature_values_);
  const std::span raw = std::span(scratch).subspan(values.size());
  for (size_t row = slice.begin; row < slice.end; ++row) {
    const std::span own = values.subspan((row - slice.begin) * feature_values_, feature_values_);
    std::copy_n(rows + row * row_size(), own.size(), own.begin());
    prepare_row(own, row);
  }
  if (state.predictor && slice.size() >= kFewestRowsWorthATable) {
    sweep(values, raw);
  } else {
    without_offsets_.predict(std::span<const double>(values), raw, Output::kRaw);
  }
  const Link link = output == Output::kRaw ? Link{} : state.link;
  for (size_t row = slice.begin; row < slice.end; ++row) {
    double* own = &raw[(row - slice.begin) * scores];
    for (size_t k = 0; k < schema().offsets.size(); ++k) {
      const double offset = rows[row * row_size() + feature_values_ + k];
      if (!std::isfinite(offset))
        fail("row {}: the offset {} must be a finite number", row, quote(schema().offsets[k]));
      own[k] += offset;
    }
    link.apply(own, 1, scores, out + row * link.outputs(scores));
  }
}

template <class T>
void RowServer::predict(const T* rows, size_t count, Output output, int threads,
                        double* out) const {
  state_of(model_).require_plain_rows();
  const size_t slice_rows =
      std::clamp<size_t>(kServedSliceValues / row_size(), 1, kServedSliceRows);
  if (count <= slice_rows) return predict_slice(rows, {0, count}, output, out);
  for_each_slice(Context(threads), count, slice_rows,
                 [&](Range slice, size_t) { predict_slice(rows, slice, output, out); });
}

template void RowServer::predict(const float*, size_t, Output, int, double*) const;
template void RowServer::predict(const double*, size_t, Output, int, double*) const;

void RowServer::predict_text(const char* const* cells, size_t count, Output output, int threads,
                             double* out) const {
  if (is_image(schema())) fail_usage("an image is given as numbers, and not as text");
  const Context context(count < kFewestRowsWorthATable ? 1 : threads);
  Table table;
  add_columns(table, make_columns(context, names_.size(), [&](size_t column) {
                return column_of_texts(names_[column], count, [&](size_t row) {
                  const char* cell = cells[row * names_.size() + column];
                  return cell != nullptr ? cell : "";
                });
              }));
  predict_into(context, model_, table, output, out);
}

}  // namespace gradfold

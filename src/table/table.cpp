#include "gradfold/table.h"

#include <unordered_set>
#include <utility>

#include "core/fail.h"
#include "core/internals.h"
#include "core/text.h"
#include "table/sparse.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

template <class T>
Table& add_borrowed(Table& table, const std::vector<std::string>& names,
                    std::span<const T> values) {
  if (names.empty() || values.size() % names.size() != 0) {
    fail_usage("{} values do not fill rows of {} columns", values.size(), names.size());
  }
  std::vector<Column> columns;
  for (size_t index = 0; index < names.size(); ++index) {
    const Chunk chunk{.data = values.empty() ? nullptr : &values[index],
                      .rows = values.size() / names.size(),
                      .storage = sizeof(T) == sizeof(float) ? Storage::kFloat32 : Storage::kFloat64,
                      .stride = static_cast<ptrdiff_t>(names.size() * sizeof(T))};
    columns.emplace_back(names[index], ColumnType::kNumber, std::vector{chunk});
  }
  add_columns(table, std::move(columns));
  return table;
}

Images images_of(size_t values, std::array<size_t, 3> axes) {
  Images::of_axes(std::array<size_t, 4>{0, axes[0], axes[1], axes[2]}, "the column");
  const Shape shape{axes[1], axes[2], axes[0]};
  if (values % shape.size() != 0)
    fail_usage("{} values do not fill images of {}", values, shape.size());
  return {values / shape.size(), shape};
}

}  // namespace

Table& Table::add_images(std::string name, std::span<const uint8_t> values,
                         std::array<size_t, 3> shape) {
  Images images = images_of(values.size(), shape);
  images.bytes = values.data();
  add_columns(*this, {Column(std::move(name), std::move(images))});
  return *this;
}

Table& Table::add_images(std::string name, std::span<const float> values,
                         std::array<size_t, 3> shape) {
  Images images = images_of(values.size(), shape);
  images.floats = values.data();
  add_columns(*this, {Column(std::move(name), std::move(images))});
  return *this;
}

Table& Table::add(std::string name, std::span<const double> values) {
  return add_borrowed(*this, {std::move(name)}, values);
}

Table& Table::add(std::string name, std::span<const float> values) {
  return add_borrowed(*this, {std::move(name)}, values);
}

Table& Table::add(std::string name, std::span<const int32_t> codes,
                  std::vector<std::string> labels) {
  const Chunk chunk{.data = codes.data(),
                    .rows = codes.size(),
                    .storage = Storage::kInt32,
                    .stride = sizeof(int32_t)};
  add_columns(*this, {Column(std::move(name), ColumnType::kCategory, {chunk}, std::move(labels))});
  return *this;
}

Table& Table::add_matrix(const std::vector<std::string>& names, std::span<const double> values) {
  return add_borrowed(*this, names, values);
}

Table& Table::add_matrix(const std::vector<std::string>& names, std::span<const float> values) {
  return add_borrowed(*this, names, values);
}

Table& Table::add_sparse(const std::vector<std::string>& names, std::span<const int64_t> offsets,
                         std::span<const int32_t> indices, std::span<const double> values) {
  add_columns(*this, sparse_columns(names, offsets, indices, values));
  return *this;
}

Table& Table::add_sparse(const std::vector<std::string>& names, std::span<const int64_t> offsets,
                         std::span<const int32_t> indices, std::span<const float> values) {
  add_columns(*this, sparse_columns(names, offsets, indices, values));
  return *this;
}

size_t Table::rows() const noexcept { return columns_.empty() ? 0 : columns_.front()->rows(); }

std::vector<std::string> Table::names() const {
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const auto& column : columns_) names.push_back(column->name());
  return names;
}

size_t column_count(const Table& table) { return Internals::columns(table).size(); }

const Column& column_at(const Table& table, size_t index) {
  return *Internals::columns(table)[index];
}

void add_columns(Table& table, std::vector<Column> columns) {
  auto& held = Internals::columns(table);
  std::unordered_set<std::string_view> names;
  names.reserve(columns.size());
  const auto refuse = [&](const Column& column) {
    fail("{} has two columns named {}; rename one", describe_table(table), quote(column.name()));
  };
  for (const Column& column : columns) {
    const Column& first = held.empty() ? columns.front() : *held.front();
    if (column.rows() != first.rows()) {
      fail("column {} has {}, but column {} has {}", quote(column.name()),
           count_of(column.rows(), "row"), quote(first.name()), first.rows());
    }
    if (!names.insert(column.name()).second) refuse(column);
  }
  for (const auto& column : held) {
    if (names.contains(column->name())) refuse(*column);
  }
  const auto block = std::make_shared<const std::vector<Column>>(std::move(columns));
  for (const Column& column : *block) held.emplace_back(block, &column);
}

void replace_column(Table& table, size_t index, Column column) {
  Internals::columns(table)[index] = std::make_shared<const Column>(std::move(column));
}

void mark_missing(Table& table, const std::vector<std::string>& words) {
  for (size_t index = 0; index < column_count(table) && !words.empty(); ++index)
    replace_column(table, index, column_at(table, index).with_missing(words));
}

size_t sparse_width(const Table& table) {
  for (const auto& column : Internals::columns(table)) {
    if (column->traits.sparse_width > 0) return column->traits.sparse_width;
  }
  return 0;
}

void add_file(Table& table, const std::string& path, size_t rows, size_t first_row) {
  auto& parts = Internals::parts(table);
  parts.push_back({path, {first_row, rows}});
  Internals::file(table) =
      parts.size() == 1
          ? path
          : fmt::format("{} and {}", parts.front().first, count_of(parts.size() - 1, "other file"));
}

const std::string& table_file(const Table& table) { return Internals::file(table); }

void own_rows(Table& table, size_t order, Range rows) {
  Internals::own(table).push_back({order, rows.begin, rows.end});
}

bool is_distributed(const Table& table) { return !Internals::own(table).empty(); }

RowSet owned_rows(const Table& table) {
  size_t count = 0;
  for (const auto& [order, begin, end] : Internals::own(table)) count += end - begin;
  if (!is_distributed(table) || count == table.rows()) return RowSet(table.rows());
  std::vector<uint32_t> rows;
  for (const auto& [order, begin, end] : Internals::own(table)) {
    for (size_t row = begin; row < end; ++row) rows.push_back(static_cast<uint32_t>(row));
  }
  return RowSet(std::move(rows));
}

Workers workers_of(const Context& context, const Table& table, const RowSet& rows) {
  if (!is_distributed(table) || collective_of(context) == nullptr) return {};
  std::vector<Workers::Part> parts;
  for (const auto& [order, begin, end] : Internals::own(table))
    parts.push_back({order, rows.count_below(end) - rows.count_below(begin)});
  return {context, parts};
}

const std::string& usual_target(const Table& table) { return Internals::usual_target(table); }

bool has_queries(const Table& table) {
  return !usual_target(table).empty() && column_at(table, 1).name() == "qid";
}

std::vector<std::string> target_names(const std::vector<std::string>& names,
                                      const std::string& text) {
  return text.empty() || find_name(names, text) ? std::vector{text} : split(text, ',');
}

std::string describe_table(const Table& table) {
  return table_file(table).empty() ? "the table" : table_file(table);
}

std::string describe_row(const Table& table, size_t row) {
  for (const auto& [order, begin, end] : Internals::own(table)) {
    if (table_file(table).empty() && row < end)
      return fmt::format("row {} of partition {}", row - begin, order);
  }
  if (table_file(table).empty()) return fmt::format("row {}", row);
  const Images* images = column_at(table, 0).images();
  if (images != nullptr && !images->files.empty())
    return fmt::format("{}/{}", table_file(table), images->files[row]);
  for (const auto& [path, extent] : Internals::parts(table)) {
    const auto [first, rows] = extent;
    if (row < rows) return fmt::format("data row {} of {}", first + row + 1, path);
    row -= rows;
  }
  return table_file(table);
}

}  // namespace gradfold

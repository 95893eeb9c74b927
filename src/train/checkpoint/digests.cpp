#include "train/checkpoint/digests.h"

#include <bit>
#include <cmath>

#include "core/fail.h"
#include "core/hash.h"
#include "model/file/model_file.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 16;
constexpr size_t kMostBlocks = 1024;

std::string hexadecimal(Hash hash) { return fmt::format("{:016x}", hash.value); }

// Each value is hashed with its row's place among all, and the hashes are added. Zeros add nothing,
// so that a sparse column costs what it stores.
uint64_t sum_of_hashes(const Column& column, const RowSet& rows, const Workers& workers) {
  const uint64_t seed = XXH3_64bits(column.name().data(), column.name().size());
  uint64_t sum = 0;
  const auto add = [&](uint64_t content, size_t place) {
    sum += XXH3_64bits_withSeed(&content, sizeof content, seed + place);
  };
  std::vector<uint64_t> labels;
  for (const std::string& label : column.labels())
    labels.push_back(XXH3_64bits(label.data(), label.size()));
  const auto add_value = [&](double value, size_t place) {
    if (std::isnan(value)) return add(0, place);
    if (!labels.empty()) return add(labels[static_cast<size_t>(value)], place);
    if (value != 0) add(std::bit_cast<uint64_t>(value), place);
  };
  std::vector<double> values;
  if (const Images* images = column.images()) {
    const size_t size = images->count * images->shape.size();
    add(images->bytes != nullptr ? XXH3_64bits(images->bytes, size)
                                 : XXH3_64bits(images->floats, size * sizeof(float)),
        images->shape.width);
  } else if (const auto stored = column.stored_rows(); stored && workers.is_alone()) {
    values.resize(stored->size());
    column.read_stored(values);
    for (size_t i = 0; i < values.size(); ++i) add_value(values[i], (*stored)[i]);
  } else if (column.type() != ColumnType::kUnreadable) {
    const std::optional<Column> joined =
        column.type() == ColumnType::kList ? std::optional(column.joined_lists()) : std::nullopt;
    workers.for_each_part({0, rows.size()}, [&](Range run, size_t shift) {
      for (size_t first = run.begin; first < run.end; first += values.size()) {
        values.resize(std::min(kBlockBytes / sizeof(double), run.end - first));
        rows.read(joined ? *joined : column, first, values);
        for (size_t i = 0; i < values.size(); ++i) add_value(values[i], first + i + shift);
      }
    });
  }
  return sum;
}

std::string digest(const Context& context, std::span<const Table> tables) {
  Hash hash;
  for (const Table& table : tables) {
    const RowSet rows = owned_rows(table);
    const Workers workers = workers_of(context, table, rows);
    uint64_t sum = 0;
    for (size_t column = 0; column < column_count(table); ++column) {
      hash.add(column_at(table, column).name());
      sum += sum_of_hashes(column_at(table, column), rows, workers);
    }
    hash.add(fmt::format("{} {}", workers.all_rows(rows.size()), workers.sum(sum)));
  }
  return hexadecimal(hash);
}

std::string digest(std::span<const chess::PositionFile> files) {
  Hash hash;
  for (const chess::PositionFile& file : files) {
    hash.add(std::to_string(file.size));
    for (size_t at = 0; at < file.size; at += std::max(kBlockBytes, file.size / kMostBlocks))
      hash.add(chess::ByteWindow(file, at).peek(kBlockBytes));
  }
  return hexadecimal(hash);
}

}  // namespace

Digests with_start(Digests digests, const std::optional<Model>& start, std::string_view graph) {
  Hash model;
  if (start) model.add(model_identity(*start));
  digests["starting model"] = hexadecimal(model);
  digests["net"] = hexadecimal(Hash().add(graph));
  return digests;
}

bool holds_one_set(const Digests& digests) {
  return digests.at("training data") == digests.at("validation data");
}

Digests digest_files(std::span<const chess::PositionFile> files,
                     std::span<const chess::PositionFile> valid) {
  return {{"training data", digest(files)}, {"validation data", digest(valid)}};
}

Digests digest_tables(const Context& context, const Table& table, const std::vector<Table>& valid) {
  return {{"training data", digest(context, std::span(&table, 1))},
          {"validation data", digest(context, std::span(valid))}};
}

}  // namespace gradfold

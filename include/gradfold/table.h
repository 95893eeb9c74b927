#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gradfold/api.h"
#include "gradfold/context.h"
#include "gradfold/options.h"

namespace gradfold {

class Column;

/// Named columns of equal length. Copies share the values. Each function that adds columns returns
/// the table, and throws if a name is taken or if the number of rows differs from that of the
/// others.
class GRADFOLD_API Table {
 public:
  /// Adds a column of numbers that views the caller's memory, which must outlive the table. NaN is
  /// missing.
  Table& add(std::string name, std::span<const double> values);
  /// The same for floats.
  Table& add(std::string name, std::span<const float> values);
  /// Adds a column of categories. Each code is a position in `labels`; a negative code is missing.
  Table& add(std::string name, std::span<const std::int32_t> codes,
             std::vector<std::string> labels);
  /// One column for each name, over a row-major matrix of (rows, names.size()).
  Table& add_matrix(const std::vector<std::string>& names, std::span<const double> values);
  /// The same for floats.
  Table& add_matrix(const std::vector<std::string>& names, std::span<const float> values);

  /// One column for each name, copied from compressed sparse rows: row r has `values` in the
  /// columns `indices`, from offsets[r] up to offsets[r + 1], and 0 elsewhere. Throws if an offset
  /// or an index is out of range.
  Table& add_sparse(const std::vector<std::string>& names, std::span<const std::int64_t> offsets,
                    std::span<const std::int32_t> indices, std::span<const double> values);
  /// The same for floats.
  Table& add_sparse(const std::vector<std::string>& names, std::span<const std::int64_t> offsets,
                    std::span<const std::int32_t> indices, std::span<const float> values);

  /// Adds a column of images over the caller's memory. `values` is (rows, channels, height, width),
  /// and `shape` is the last three.
  Table& add_images(std::string name, std::span<const std::uint8_t> values,
                    std::array<std::size_t, 3> shape);
  /// The same for floats.
  Table& add_images(std::string name, std::span<const float> values,
                    std::array<std::size_t, 3> shape);

  /// Returns the number of rows.
  std::size_t rows() const noexcept;
  /// Returns the columns' names, in the order in which they were added.
  std::vector<std::string> names() const;

 private:
  friend struct Internals;
  std::vector<std::shared_ptr<const Column>> columns_;
  std::string file_;
  std::vector<std::pair<std::string, std::array<std::size_t, 2>>> parts_;  // files; first row, rows
  std::string usual_target_;
  std::vector<std::array<std::size_t, 3>> own_;  // on a cluster: each part's order, start and end
};

/// Reads delimited text or LibSVM, plain, gzip or zstd. It uses the data options of
/// docs/reference/options.md. Throws, naming the line and the column, if the file is damaged or
/// ambiguous.
GRADFOLD_API Table read_table(const Context& context, const std::string& path,
                              const Options& options = {});

/// Reads IDX, .npy or a folder of PNG and JPEG files into the column "image". The column "label"
/// comes from `labels`, an IDX or .npy file, or else from the subfolders' names. Throws, naming the
/// file, if one is damaged or of another size than the rest.
GRADFOLD_API Table read_images(const Context& context, const std::string& path,
                               const std::string& labels = "");

}  // namespace gradfold

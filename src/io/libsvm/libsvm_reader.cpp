#include "io/libsvm/libsvm_reader.h"

#include <algorithm>
#include <filesystem>

#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/internals.h"
#include "core/parallel.h"
#include "core/text.h"
#include "io/source_files.h"
#include "table/sparse.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;
constexpr int64_t kLargestQuery = int64_t{1} << 53;

// Takes a line from the text, without its comment.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line.substr(0, line.find('#'));
}

// Takes the next word, which is empty at the end of the line.
std::string_view take_word(std::string_view& line) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r'; };
  const auto* first = std::find_if_not(line.begin(), line.end(), is_space);
  const auto* last = std::find_if(first, line.end(), is_space);
  line = {last, line.end()};
  return {first, last};
}

struct Rows {
  std::vector<double> labels;
  std::vector<double> queries;
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> indices;
  std::vector<double> values;

  void merge(const Rows& other) {
    const auto append = [](auto& to, const auto& from) {
      to.insert(to.end(), from.begin(), from.end());
    };
    for (const int64_t offset : std::span(other.offsets).subspan(1))
      offsets.push_back(offset + std::ssize(indices));
    append(labels, other.labels);
    append(queries, other.queries);
    append(indices, other.indices);
    append(values, other.values);
  }
};

struct Parser {
  const std::string& path;
  std::string_view text;
  size_t columns;  // entries with this index or a higher one are passed over
  bool has_queries = false;

  [[noreturn]] void refuse(std::string_view word, std::string_view why) const {
    fail("line {} of {}: {} {}", std::count(text.begin(), word.begin(), '\n') + 1, path,
         quote(word), why);
  }

  void read_line(std::string_view line, Rows& rows) const {
    const std::string_view label = take_word(line);
    if (label.empty()) return;
    const std::optional<double> number = parse_number(label);
    if (!number) refuse(label, "is not a number; a LibSVM line starts with one label");
    rows.labels.push_back(*number);
    std::string_view word = take_word(line);
    if (word.starts_with("qid:") != has_queries)
      refuse(label, has_queries ? "has no qid after it, as the first line has"
                                : "has a qid, and the first line has none");
    if (has_queries) {
      const int64_t query = parse_integer(word.substr(4)).value_or(-1);
      if (query < 0 || query > kLargestQuery)
        refuse(word, "must hold a whole number from 0 to 2^53");
      rows.queries.push_back(static_cast<double>(query));
      word = take_word(line);
    }
    bool ascending = true;
    const std::string_view first = word;
    for (int64_t previous = -1; !word.empty(); word = take_word(line)) {
      const size_t colon = std::min(word.find(':'), word.size() - 1);
      const int64_t index = parse_integer(word.substr(0, colon)).value_or(-1);
      const std::optional<double> value = parse_number(word.substr(colon + 1));
      if (index < 0 || !value) refuse(word, "is not a pair such as 12:0.5");
      if (std::cmp_greater_equal(index, kMostSparseColumns))
        refuse(word, fmt::format("is past the limit of {} columns; number them without gaps",
                                 kMostSparseColumns));
      ascending = ascending && index > std::exchange(previous, index);
      if (std::cmp_greater_equal(index, columns)) continue;
      rows.indices.push_back(static_cast<int32_t>(index));
      rows.values.push_back(*value);
    }
    if (!ascending) {
      std::vector<int32_t> sorted(rows.indices.begin() + rows.offsets.back(), rows.indices.end());
      std::sort(sorted.begin(), sorted.end());
      if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end());
          twice != sorted.end())
        refuse(first, fmt::format("starts a list that has the index {} twice", *twice));
    }
    rows.offsets.push_back(std::ssize(rows.indices));
  }

  // Parses the lines that start within `bytes`.
  Rows read(Range bytes) const {
    const auto line_start = [&](size_t at) {
      return at == 0 ? 0 : std::min(text.find('\n', at - 1), text.size() - 1) + 1;
    };
    const size_t first = line_start(bytes.begin);
    Rows rows;
    for (std::string_view rest = text.substr(first, line_start(bytes.end) - first); !rest.empty();)
      read_line(take_line(rest), rows);
    return rows;
  }
};

bool starts_with_query(std::string_view text) {
  while (!text.empty()) {
    std::string_view line = take_line(text);
    if (!take_word(line).empty()) return take_word(line).starts_with("qid:");
  }
  return false;
}

// Each row's query, from the file of sizes beside `path`; nothing if there is none.
std::vector<double> read_query_sizes(const Context& context, const std::string& path, size_t rows) {
  for (const std::string& name : query_files(path)) {
    std::error_code absent;
    if (!std::filesystem::is_regular_file(name, absent)) continue;
    const FileBytes sizes = decode_text(context, name, FileBytes(name, context), "").text;
    std::vector<double> queries;
    size_t line = 1;
    for (std::string_view rest = sizes.view; !rest.empty(); ++line) {
      const std::string_view word = trim(take_line(rest));
      const int64_t size = word.empty() || word == "\r"
                               ? 0
                               : parse_integer(word.substr(0, word.find('\r'))).value_or(-1);
      if (size < 0 || std::cmp_greater(size, rows - queries.size())) {
        fail("line {} of {}: {} is not a size within the {} left in {}", line, name, quote(word),
             count_of(rows - queries.size(), "row"), path);
      }
      queries.resize(queries.size() + size, static_cast<double>(line));
    }
    if (queries.size() != rows)
      fail("the sizes in {} add up to {}, but {} has {}", name, queries.size(), path,
           count_of(rows, "row"));
    return queries;
  }
  return {};
}

// The indices of the schema's features, ascending.
std::vector<int32_t> columns_needed(const Schema& schema, const std::string& path) {
  std::vector<int32_t> positions;
  for (const Field& feature : schema.features) {
    const int64_t index = parse_integer(feature.name).value_or(-1);
    if (index < 0 || std::cmp_greater_equal(index, kMostSparseColumns))
      fail("{} is LibSVM, whose columns are numbered, but the model needs the column {}", path,
           quote(feature.name));
    positions.push_back(static_cast<int32_t>(index));
  }
  std::ranges::sort(positions);
  return positions;
}

// A column that an option names must be there, even if it is empty.
std::vector<std::string> words_that_name_columns(const FitSpec& options) {
  std::string text = *options.trees.interaction_constraints + "," + *options.columns.time;
  for (const auto* list :
       {&options.columns.drop, &options.columns.categorical, &options.trees.monotone_constraints})
    text.append(",").append(join(*list, ","));
  std::ranges::replace_if(
      text, [](char c) { return !is_digit(c); }, ',');
  return split(text, ',');
}

}  // namespace

bool looks_like_libsvm(std::string_view text) {
  for (text = text.substr(0, kPieceBytes); !text.empty();) {
    std::string_view line = take_line(text);
    const std::string_view label = take_word(line);
    if (label.empty()) continue;
    if (!parse_number(label)) return false;
    const std::string_view word = take_word(line);
    if (word.empty()) continue;
    const size_t colon = word.find(':');
    // A time such as 09:30 has a leading zero, or no more pairs after it.
    const std::string_view next = take_word(line);
    return colon != std::string_view::npos && parse_number(word.substr(colon + 1)) &&
           (word.starts_with("qid:") ||
            (parse_integer(word.substr(0, colon)) && (colon == 1 || word[0] != '0'))) &&
           (next.empty() || next.find(':') != std::string_view::npos);
  }
  return false;
}

Table parse_libsvm(const Context& context, std::span<const TextFile> files,
                   const ReadRequest& request) {
  const auto& [options, schema, trains_on] = request;
  std::vector<int32_t> kept;
  if (schema != nullptr) kept = columns_needed(*schema, files.front().path);
  const size_t needed = kept.empty() ? 1 : static_cast<size_t>(kept.back()) + 1;
  const bool takes_more = kept.empty() || (schema->sparse_width > 0 && trains_on);
  const size_t columns = takes_more ? kMostSparseColumns : needed;
  Table table;
  Rows rows;
  for (const TextFile& file : files) {
    const Parser parser{file.path, file.text.view, columns, starts_with_query(file.text.view)};
    Rows more = fold_slices<Rows>(context, file.text.view.size(), kPieceBytes,
                                  [&](Range bytes) { return parser.read(bytes); });
    if (!parser.has_queries) {
      more.queries = read_query_sizes(context, file.path, more.labels.size());
      for (double& query : more.queries) query += rows.queries.empty() ? 0 : rows.queries.back();
    }
    if (!rows.labels.empty() && rows.queries.empty() != more.queries.empty())
      fail("only one of {} and {} has queries; files of one table need the same columns",
           files.front().path, file.path);
    add_file(table, file.path, more.labels.size());
    if (rows.labels.empty()) {
      rows = std::move(more);
    } else {
      rows.merge(more);
    }
  }

  size_t width = std::max(needed, schema != nullptr ? schema->sparse_width : 0);
  for (const int32_t index : rows.indices) width = std::max(width, static_cast<size_t>(index) + 1);
  if (takes_more) {
    for (const std::string& word : words_that_name_columns(options)) {
      const int64_t index = parse_integer(word).value_or(-1);
      if (index >= 0 && std::cmp_less(index, width)) kept.push_back(static_cast<int32_t>(index));
    }
    kept = columns_worth_keeping(width, rows.indices, kept);
  }
  add_columns(table, {Column("label", ColumnType::kNumber, {own_chunk(std::move(rows.labels))})});
  if (!rows.queries.empty())
    add_columns(table, {Column("qid", ColumnType::kNumber, {own_chunk(std::move(rows.queries))})});
  add_columns(table,
              sparse_columns_at<double>(kept, width, rows.offsets, rows.indices, rows.values));
  Internals::usual_target(table) = "label";
  return table;
}

}  // namespace gradfold

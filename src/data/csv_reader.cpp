#include "data/csv_reader.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "core/internals.h"
#include "core/option_specs.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/decimal_mark.h"
#include "data/table_access.h"
#include "data/text_typing.h"

namespace gradfold {
namespace {

// For each column of a later file, its place in the first.
std::vector<size_t> match_parts(const CsvLayout& first, const CsvLayout& later) {
  std::vector<size_t> columns(later.names.size());
  std::iota(columns.begin(), columns.end(), 0);
  if (first.has_header && later.has_header && first.names != later.names) {
    std::unordered_map<std::string_view, size_t> unmatched;
    for (size_t column = 0; column < first.names.size(); ++column)
      unmatched.emplace(first.names[column], column);
    for (size_t& column : columns) {
      const auto found = unmatched.extract(later.names[column]);
      if (!found)
        fail("{} has a column {} that {} lacks; files of one table need the same columns",
             later.csv.path, quote(later.names[column]), first.csv.path);
      column = found.mapped();
    }
    for (const std::string& name : first.names) {
      if (unmatched.contains(name))
        fail("{} has no column {}, which {} has; files of one table need the same columns",
             later.csv.path, quote(name), first.csv.path);
    }
  }
  if (columns.size() != first.names.size()) {
    fail("{} has {}, but {} has {}; files of one table need the same columns", later.csv.path,
         count_of(columns.size(), "column"), first.csv.path, first.names.size());
  }
  return columns;
}

bool is_total(const LabelUse& row) {
  CsvScanner scanner(*row.file, row.first_offset, row.file->text.size());
  for (const std::string& field : scanner.record()) {
    const std::string word = lower_case(field.substr(0, 16));
    if (!word.empty())
      return word == "total" || word == "totals" || word == "grand total" || word == "sum";
  }
  return false;
}

}  // namespace

CsvReader::CsvReader(const Context& context, std::span<const CsvText> files, const Options& options,
                     const Schema* schema, size_t piece_bytes, Sharing sharing)
    : context_(context), options_(options) {
  ExpectedColumns expected{{get_text(options, "target")}};
  if (schema != nullptr) expected = {schema->feature_names(), schema->features.size()};
  const bool has_first = sharing != Sharing::kByFile || is_first_worker(context);
  if (has_first) first_ = detect_layout(context, files.front(), options, expected);
  if (sharing == Sharing::kByFile) share_first_layout();
  expected = {first_.names, first_.names.size(), true};
  for (const CsvText& file : files) {
    CsvPart& part = parts_.emplace_back(CsvPart{
        has_first && parts_.empty() ? first_ : detect_layout(context, file, options, expected)});
    part.columns = match_parts(first_, part);
  }
  rules_.sharing = sharing;
  rules_.memory = get_bytes(options, "memory");
  wanted_.resize(layout().names.size());
  schema != nullptr ? follow_schema(*schema) : follow_options();
  rules_.missing = get_list(options, "na");
  rules_.piece_bytes = piece_bytes;
  rules_.decimal = is_set(options, "decimal")
                       ? get_text(options, "decimal").front()
                       : detect_decimal_mark(parts_, layout().names, rules_.readings,
                                             readers_of(context, sharing));
}

void CsvReader::share_first_layout() {
  Packet own;
  own.put(first_.has_header);
  for (const std::string& name : first_.names) own.put_all(name);
  Packet first = all_gather(context_, std::move(own)).front();
  if (is_first_worker(context_)) return;
  first_.csv.path = "the first file";
  first_.has_header = first.take<bool>();
  while (!first.is_empty()) first_.names.push_back(first.take_all<std::string>());
}

void CsvReader::follow_options() {
  const std::vector<std::string>& names = layout().names;
  rules_.readings.assign(names.size(), Reading::kInfer);
  for (const auto& [option, reading] : {std::pair("categorical", Reading::kCategory),
                                        {"bag", Reading::kCategory},
                                        {"drop", Reading::kSkip}}) {
    for (const std::string& name : get_list(options_, option))
      rules_.readings[require_name(names, name, option)] = reading;
  }
}

void CsvReader::follow_schema(const Schema& schema) {
  const std::vector<std::string>& names = layout().names;
  std::vector<Reading>& readings = rules_.readings = std::vector(names.size(), Reading::kSkip);
  std::vector<size_t> set_aside;
  // These are not judged here, since prediction does not read them.
  const auto leave_as_it_is = [&](size_t column) {
    wanted_[column] = FieldType::kCategory;
    readings[column] = Reading::kInfer;
  };
  if (const auto query = find_name(names, "qid")) leave_as_it_is(*query);
  std::vector<std::string> targets = target_names_of(schema.target, schema.targets);
  std::vector<std::string> others = get_list(options_, "init_score");
  others.insert(others.end(), {get_text(options_, "weight"), get_text(options_, "group")});
  if (is_set(options_, "target")) {
    targets = target_names(names, get_text(options_, "target"));
    others.insert(others.end(), targets.begin(), targets.end());
  }
  for (const std::string& name : others) {
    if (const auto column = name.empty() ? std::nullopt : find_name(names, name))
      leave_as_it_is(set_aside.emplace_back(*column));
  }
  for (const std::string& name : targets) {
    const std::optional<size_t> column = find_name(names, name);
    if (column) leave_as_it_is(*column);
    if (column && schema.target.is_categorical()) readings[*column] = Reading::kCategory;
  }
  const std::vector<size_t> columns = match_columns(schema, names, layout().csv.path, set_aside);
  for (size_t feature = 0; feature < columns.size(); ++feature) {
    const FieldType type = schema.features[feature].type;
    wanted_[columns[feature]] = type;
    readings[columns[feature]] = type >= FieldType::kCategory    ? Reading::kCategory
                                 : type == FieldType::kTimestamp ? Reading::kText
                                                                 : Reading::kInfer;
  }
  // In a file of the features alone, a row of separators is one with every value missing.
  rules_.keeps_empty_rows = columns.size() == names.size();
}

Table CsvReader::make_table(RawTable raw) const {
  const std::string order = get_text(options_, "date_order");
  const Spelling spelling{rules_.decimal, order.empty()    ? DateOrder::kUnknown
                                          : order == "dmy" ? DateOrder::kDayFirst
                                                           : DateOrder::kMonthFirst};
  ChunkKeeper keeper(rules_.memory);
  Table table;
  for (size_t part = 0; part < parts_.size(); ++part)
    add_file(table, std::string(parts_[part].csv.path), raw.rows[part], raw.rows_before[part]);
  add_columns(table, settle_types(context_, layout().names, std::move(raw.columns), wanted_,
                                  spelling, keeper));
  if (rules_.sharing != Sharing::kNone)
    own_rows(table, collective_of(context_)->rank, {0, table.rows()});
  return table;
}

Table CsvReader::read() const {
  RawTable raw = read_columns(context_, parts_, rules_);
  if (raw.empty_rows.rows > 0) {
    note(context_, fmt::format("left out {} with nothing but separators, from {}",
                               count_of(raw.empty_rows.rows, "row"), raw.empty_rows.where()));
  }
  if (raw.last_row.rows > 0 && is_total(raw.last_row))
    note(context_,
         raw.last_row.where() +
             ": this looks like a row of totals; it is read as data, so delete it if it is one");
  return make_table(std::move(raw));
}

Table CsvReader::read_verbatim(const std::vector<std::string>& names,
                               std::string_view option) const {
  CsvRules rules = rules_;
  std::ranges::fill(rules.readings, Reading::kSkip);
  for (const std::string& name : names)
    rules.readings[require_name(layout().names, name, option)] = Reading::kVerbatim;
  return make_table(read_columns(context_, parts_, rules));
}

}  // namespace gradfold

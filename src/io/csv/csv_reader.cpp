#include "io/csv/csv_reader.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "io/csv/csv_totals.h"
#include "io/csv/decimal_mark.h"
#include "io/csv/missing_words.h"
#include "table/table_access.h"
#include "table/totals.h"

namespace gradfold {
namespace {

// For each column of a later file, its place in the first.
std::vector<size_t> match_parts(const CsvLayout& first, const CsvLayout& later) {
  std::vector<size_t> columns(later.names.size());
  std::iota(columns.begin(), columns.end(), 0);
  if (first.has_header && later.has_header && first.names != later.names) {
    const std::vector<std::optional<size_t>> matches = match_names(later.names, first.names);
    std::vector<bool> is_matched(first.names.size());
    for (size_t& column : columns) {
      const std::optional<size_t> match = matches[column];
      if (!match)
        fail("{} has a column {} that {} lacks; files of one table need the same columns",
             later.csv.path, quote(later.names[column]), first.csv.path);
      is_matched[column = *match] = true;
    }
    if (const auto absent = std::ranges::find(is_matched, false); absent != is_matched.end()) {
      fail("{} has no column {}, which {} has; files of one table need the same columns",
           later.csv.path, quote(first.names[absent - is_matched.begin()]), first.csv.path);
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

CsvReader::CsvReader(const Context& context, std::span<const CsvText> files,
                     const ReadRequest& request, size_t piece_bytes, Distribution distribution)
    : context_(context), options_(request.options) {
  const auto& [options, schema, trains_on] = request;
  ExpectedColumns expected{{*options.columns.target}};
  if (schema != nullptr) expected = {schema->feature_names(), schema->features.size()};
  const bool has_first = distribution != Distribution::kByFile || is_first_worker(context);
  if (has_first) first_ = detect_layout(context, files.front(), options.reading, expected);
  if (distribution == Distribution::kByFile) agree_on_layout();
  expected = {first_.names, first_.names.size(), true};
  for (const CsvText& file : files) {
    CsvPart& part = parts_.emplace_back(CsvPart{
        has_first && parts_.empty() ? first_
                                    : detect_layout(context, file, options.reading, expected)});
    part.columns = match_parts(first_, part);
  }
  rules_.distribution = distribution;
  rules_.memory = options.trees.memory;
  rules_.piece_bytes = piece_bytes;
  rules_.missing = *options.reading.na;
  plans_.resize(layout().names.size());
  for (const size_t column : layout().unnamed) plans_[column].is_unnamed = true;
  schema != nullptr && !trains_on ? follow_schema(*schema) : follow_options();
  plan_targets(schema);
  if (schema != nullptr) follow_notation(*schema, trains_on);
  for (const ColumnPlan& plan : plans_) rules_.keeps_digits.push_back(plan.keeps_digits);
  rules_.decimal = choose_decimal_mark(schema);
}

char CsvReader::choose_decimal_mark(const Schema* schema) const {
  if (options_.reading.decimal.is_set()) return options_.reading.decimal->front();
  char trained = 0;
  for (const Notation* notation : notations_of(schema))
    trained = std::max(trained, notation->decimal);
  // Commas between its fields show that a file may have been written by other rules.
  const bool is_plain_csv = layout().csv.dialect.separator == ',' && layout().names.size() > 1;
  if (trained == '.' || (trained == ',' && !is_plain_csv)) return trained;
  return detect_decimal_mark(parts_, layout().names, rules_.readings,
                             readers_of(context_, rules_.distribution), trained);
}

void CsvReader::agree_on_layout() {
  Packet own;
  own.put(first_.has_header).put(first_.csv.dialect).put_all(first_.unnamed);
  for (const std::string& name : first_.names) own.put_all(name);
  Packet first = all_gather(context_, std::move(own)).front();
  if (is_first_worker(context_)) return;
  first_.csv.path = "the first file";
  first_.has_header = first.take<bool>();
  first_.csv.dialect = first.take<Dialect>();
  first_.unnamed = first.take_all<std::vector<size_t>>();
  while (!first.is_empty()) first_.names.push_back(first.take_all<std::string>());
}

void CsvReader::follow_options() {
  const std::vector<std::string>& names = layout().names;
  rules_.readings.assign(names.size(), Reading::kInfer);
  const auto read_as = [&](Reading reading, const TextList& named, const char* option) {
    for (const std::string& name : named)
      rules_.readings[require_name(names, name, option)] = reading;
  };
  read_as(Reading::kCategory, options_.columns.categorical, "categorical");
  read_as(Reading::kCategory, options_.net.bag, "bag");
  read_as(Reading::kSkip, options_.columns.drop, "drop");
  if (options_.columns.time.is_set()) read_as(Reading::kInfer, {*options_.columns.time}, "time");
}

void CsvReader::follow_schema(const Schema& schema) {
  const std::vector<std::string>& names = layout().names;
  std::vector<Reading>& readings = rules_.readings = std::vector(names.size(), Reading::kSkip);
  std::vector<size_t> set_aside;
  // Targets, weights and the like get no error for their type here, since prediction ignores them.
  const auto leave_as_it_is = [&](size_t column) {
    plans_[column].wanted = FieldType::kCategory;
    readings[column] = Reading::kInfer;
  };
  if (const auto query = find_name(names, "qid")) leave_as_it_is(*query);
  if (options_.columns.time.is_set()) {  // it may be a feature too, which is settled below
    if (const auto time = find_name(names, *options_.columns.time)) leave_as_it_is(*time);
  }
  std::vector<std::string> targets = target_names_of(schema.target, schema.targets);
  std::vector<std::string> others =
      options_.columns.init_score.is_set() ? offset_names(options_.columns) : schema.offsets;
  others.insert(others.end(),
                {*options_.columns.weight, *options_.columns.group, *options_.columns.position});
  if (options_.columns.target.is_set()) {
    targets = target_names(names, *options_.columns.target);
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
    plans_[columns[feature]].wanted = type;
    plans_[columns[feature]].field = &schema.features[feature];
    readings[columns[feature]] = type >= FieldType::kCategory    ? Reading::kCategory
                                 : type == FieldType::kTimestamp ? Reading::kText
                                                                 : Reading::kInfer;
  }
  // In a file of the features alone, a row of separators is one with every value missing.
  rules_.keeps_empty_rows = columns.size() == names.size();
}

void CsvReader::plan_targets(const Schema* schema) {
  const std::vector<std::string>& names = layout().names;
  const std::vector<std::string> targets = options_.columns.target.is_set() || schema == nullptr
                                               ? target_names(names, *options_.columns.target)
                                               : target_names_of(schema->target, schema->targets);
  const auto plan_for = [&](const std::string& name) {
    const std::optional<size_t> column = name.empty() ? std::nullopt : find_name(names, name);
    return column && plans_[*column].field == nullptr ? &plans_[*column] : nullptr;
  };
  for (const std::string& name : {*options_.columns.group, std::string("qid")}) {
    if (ColumnPlan* plan = plan_for(name)) plan->keeps_digits = true;
  }
  for (const std::string& name : targets) {
    ColumnPlan* plan = plan_for(name);
    if (plan == nullptr) continue;
    plan->is_target = plan->keeps_digits = true;
    if (schema != nullptr) plan->field = &schema->target;
  }
}

void CsvReader::follow_notation(const Schema& schema, bool trains_on) {
  for (const Notation* notation : notations_of(&schema)) {
    for (const std::string& word : notation->missing) {
      if (std::ranges::count(rules_.missing, word) == 0) rules_.missing.push_back(word);
    }
  }
  if (trains_on) {
    const auto columns = match_names(schema.feature_names(), layout().names);
    for (size_t feature = 0; feature < columns.size(); ++feature) {
      const std::optional<size_t> column = columns[feature];
      if (!column) continue;
      plans_[*column].field = &schema.features[feature];
      plans_[*column].keeps_digits = schema.features[feature].type == FieldType::kCategory;
    }
  }
  // A column of percentages is read as text, so that a number without its % can be refused.
  for (size_t column = 0; column < plans_.size(); ++column) {
    const Field* field = plans_[column].field;
    if (field != nullptr && field->notation && !fits_unit(field->notation->unit, "", 1) &&
        rules_.readings[column] == Reading::kInfer)
      rules_.readings[column] = Reading::kText;
  }
}

Table CsvReader::make_table(RawTable raw) const {
  const std::vector<std::string>& names = layout().names;
  const MissingWords words{rules_.missing, *options_.reading.not_na, rules_.decimal};
  for_each_task(context_, names.size(), [&](size_t column, size_t) {
    const ColumnPlan& plan = plans_[column];
    drop_missing_words(raw.columns[column], names[column], words,
                       plan.field != nullptr ? &plan.field->labels : nullptr, plan.is_target);
  });
  const std::string order = *options_.reading.date_order;
  // UTF encodings are recognised from the bytes, so a model remembers only the others.
  const std::string encoding = lower_case(*options_.reading.encoding);
  const Notation given{.decimal = rules_.decimal,
                       .order = order.empty()    ? DateOrder::kUnknown
                                : order == "dmy" ? DateOrder::kDayFirst
                                                 : DateOrder::kMonthFirst,
                       .missing = rules_.missing,
                       .encoding = encoding.starts_with("utf") ? "" : encoding};
  ChunkKeeper keeper(rules_.memory);
  Table table;
  for (size_t part = 0; part < parts_.size(); ++part)
    add_file(table, std::string(parts_[part].csv.path), raw.rows[part], raw.rows_before[part]);
  add_columns(table, settle_types(context_, names, std::move(raw.columns), plans_, given, keeper));
  if (rules_.distribution != Distribution::kNone)
    own_rows(table, collective_of(context_)->rank, {0, table.rows()});
  return table;
}

void CsvReader::leave_out_totals(RawTable& raw) {
  const std::vector<LabelUse> totals = find_csv_totals(context_, parts_, rules_, raw);
  if (!readers_of(context_, rules_.distribution).any(!totals.empty())) return;
  for (const LabelUse& row : totals) rules_.left_out.push_back(&row.file->text[row.first_offset]);
  std::ranges::sort(rules_.left_out);
  if (!totals.empty()) note(context_, totals_note(totals.size(), totals.front().where()));
  raw = {};
  raw = read_columns(context_, parts_, rules_);
}

Table CsvReader::read() {
  RawTable raw = read_columns(context_, parts_, rules_);
  if (!options_.reading.keep_totals) leave_out_totals(raw);
  const auto& [short_rows, fields, footnotes] = raw.short_rows;
  // Some programs leave off a row's empty last fields. A single short row is more likely damaged or
  // cut off, and short lines at the very end are footnotes.
  const size_t count = readers_of(context_, rules_.distribution).sum(short_rows.rows - footnotes);
  if (short_rows.rows > 0) {
    if (count <= 1) fail_row_width(short_rows, fields, layout().names.size());
    note(context_, fmt::format("read the last cells as empty in {} with fewer fields, from {}",
                               count_of(short_rows.rows, "row"), short_rows.where()));
  }
  if (raw.comments.rows > 0) {
    note(context_, fmt::format("left out {}, from {} (--comment none overrides)",
                               count_of(raw.comments.rows, "comment line"), raw.comments.where()));
  }
  if (raw.empty_rows.rows > 0) {
    note(context_, fmt::format("left out {} with nothing but separators, from {}",
                               count_of(raw.empty_rows.rows, "row"), raw.empty_rows.where()));
  }
  if (raw.last_row.rows > 0 && !options_.reading.keep_totals && is_total(raw.last_row))
    note(context_, raw.last_row.where() +
                       ": this looks like a row of totals, but its numbers are not the sums of the "
                       "others, so it is read as data");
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

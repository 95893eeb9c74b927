#include "io/text_table.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/internals.h"
#include "core/parallel.h"
#include "core/platform/files.h"
#include "io/libsvm/libsvm_reader.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

// Gives a sheet's true numbers the mark of those that it stores as text. No offset changes.
void use_decimal_commas(Sheet& sheet) {
  bool is_quoted = false;
  for (char& c : sheet.text) {
    if (c == '"') is_quoted = !is_quoted;
    if (c == '.' && !is_quoted) c = ',';
  }
}

}  // namespace

TextTable::TextTable(const Context& context, const std::vector<std::string>& paths,
                     const ReadRequest& request, bool distributed, const SheetReader& read_sheet)
    : context_(context), request_(request), distributed_(distributed) {
  const ReadingSpec& options = request.options.reading;
  std::string trained_encoding;
  for (const Notation* notation : notations_of(request.schema))
    trained_encoding = std::max(trained_encoding, notation->encoding);
  const auto open = [&](Range some) {
    files_.clear();
    sheets_.clear();
    for (const std::string& path : std::span(paths).subspan(some.begin, some.size())) {
      Sheet& sheet = sheets_.emplace_back();
      const std::optional<SheetRequest> workbook = find_workbook(path);
      files_.push_back(workbook ? open_sheet(*workbook, read_sheet, sheet)
                                : decode_text(context, name_of_file(path), FileBytes(path, context),
                                              *options.encoding, trained_encoding));
    }
  };
  const Distribution distribution = !distributed ? Distribution::kNone
                                    : paths.size() >= collective_of(context)->size
                                        ? Distribution::kByFile
                                        : Distribution::kByPiece;
  open(distribution == Distribution::kByFile ? own_part(context, paths.size())
                                             : Range{0, paths.size()});
  if (readers_of(context, distribution)
          .any(!options.sep.is_set() && sheets_.front().letters.empty() &&
               looks_like_libsvm(files_.front().text.view))) {
    if (distribution == Distribution::kByFile) open({0, paths.size()});
    if (std::ranges::any_of(paths, [](auto& path) { return find_workbook(path).has_value(); }))
      fail("{} is LibSVM, and cannot make one table with a workbook", paths.front());
    return;
  }
  std::vector<CsvText> texts;
  for (const TextFile& file : files_) {
    const Sheet& sheet = sheets_[texts.size()];
    const std::string_view text = sheet.letters.empty() ? file.text.view : sheet.text;
    texts.push_back({file.path, text, {}, file.text.is_mapped, 0, sheet.letters});
  }
  csv_.emplace(context, texts, request, kCsvPieceBytes, distribution);
  if (csv_->decimal() == ',') std::ranges::for_each(sheets_, use_decimal_commas);
}

// The result only names the sheet, whose text goes to `sheet`.
TextFile TextTable::open_sheet(SheetRequest wanted, const SheetReader& read_sheet,
                               Sheet& sheet) const {
  if (!read_sheet) {
    fail(
        "{} is an Excel workbook, which only the command that pip installs can read; run pip "
        "install on Gradfold's wheel or its source folder, or save the sheet as CSV",
        wanted.file);
  }
  const auto& target = request_.options.columns.target;
  if (request_.schema != nullptr) wanted.columns = request_.schema->feature_names();
  if (request_.schema == nullptr && target.is_set()) wanted.columns = {*target};
  for (const Notation* notation : notations_of(request_.schema))
    wanted.wants_percentages = wanted.wants_percentages || notation->unit == "%";
  sheet = read_sheet(wanted);
  for (const std::string& text : sheet.notes) note(context_, text);
  return {wanted.file + ":" + sheet.name, FileBytes(std::string())};
}

// A title may stand to the left of its table, in a column that has neither a name nor values.
void TextTable::leave_out_margins(Table& table) const {
  if (request_.schema != nullptr && !request_.trains_on) return;
  const Workers workers = distributed_ ? Workers(context_, {}) : Workers();
  if (!workers.any(!sheets_.front().letters.empty())) return;
  std::erase_if(Internals::columns(table), [&](const std::shared_ptr<const Column>& column) {
    if (column->traits.origin != ColumnTraits::Origin::kUnnamed) return false;
    std::vector<double> values(column->rows());
    column->read(0, values);
    return !workers.any(std::ranges::any_of(values, [](double x) { return !std::isnan(x); }));
  });
}

Table TextTable::read() {
  if (csv_) {
    Table table = csv_->read();
    leave_out_margins(table);
    return table;
  }
  Table table = parse_libsvm(context_, files_, request_);
  if (distributed_)
    own_rows(table, collective_of(context_)->rank, own_part(context_, table.rows()));
  return table;
}

}  // namespace gradfold

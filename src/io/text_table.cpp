#include "io/text_table.h"

#include "core/platform/files.h"
#include "io/libsvm/libsvm_reader.h"
#include "options/option_specs.h"
#include "table/table_access.h"

namespace gradfold {

TextTable::TextTable(const Context& context, const std::vector<std::string>& paths,
                     const Options& options, const Schema* schema, bool shared)
    : context_(context), options_(options), schema_(schema), shared_(shared) {
  std::string trained_encoding;
  for (const Notation* notation : notations_of(schema))
    trained_encoding = std::max(trained_encoding, notation->encoding);
  const auto open = [&](Range some) {
    files_.clear();
    for (const std::string& path : std::span(paths).subspan(some.begin, some.size()))
      files_.push_back(decode_text(context, name_of_file(path), FileBytes(path, context),
                                   get_text(options, "encoding"), trained_encoding));
  };
  const Distribution distribution = !shared ? Distribution::kNone
                                    : paths.size() >= collective_of(context)->size
                                        ? Distribution::kByFile
                                        : Distribution::kByPiece;
  open(distribution == Distribution::kByFile ? own_part(context, paths.size())
                                             : Range{0, paths.size()});
  if ((shared ? Workers(context, {}) : Workers())
          .any(!is_set(options, "sep") && looks_like_libsvm(files_.front().text.view))) {
    if (distribution == Distribution::kByFile) open({0, paths.size()});
    return;
  }
  std::vector<CsvText> texts;
  texts.reserve(files_.size());
  for (const TextFile& file : files_)
    texts.push_back({file.path, file.text.view, {}, file.text.is_mapped});
  csv_.emplace(context, texts, options, schema, kCsvPieceBytes, distribution);
}

Table TextTable::read() {
  if (csv_) return csv_->read();
  Table table = parse_libsvm(context_, files_, schema_, options_);
  if (shared_) own_rows(table, collective_of(context_)->rank, own_part(context_, table.rows()));
  return table;
}

Range own_part(const Context& context, size_t count) {
  return part_of(count, collective_of(context)->size, collective_of(context)->rank);
}

Table read_table(const Context& context, const std::string& path, const Options& options) {
  return TextTable(context, {path}, options).read();
}

}  // namespace gradfold

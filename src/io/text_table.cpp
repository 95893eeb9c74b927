#include "io/text_table.h"

#include "core/file_bytes.h"
#include "core/platform/files.h"
#include "io/libsvm/libsvm_reader.h"
#include "table/table_access.h"

namespace gradfold {

TextTable::TextTable(const Context& context, const std::vector<std::string>& paths,
                     const ReadRequest& request, bool distributed)
    : context_(context), request_(request), distributed_(distributed) {
  const ReadingSpec& options = request.options.reading;
  std::string trained_encoding;
  for (const Notation* notation : notations_of(request.schema))
    trained_encoding = std::max(trained_encoding, notation->encoding);
  const auto open = [&](Range some) {
    files_.clear();
    for (const std::string& path : std::span(paths).subspan(some.begin, some.size()))
      files_.push_back(decode_text(context, name_of_file(path), FileBytes(path, context),
                                   *options.encoding, trained_encoding));
  };
  const Distribution distribution = !distributed ? Distribution::kNone
                                    : paths.size() >= collective_of(context)->size
                                        ? Distribution::kByFile
                                        : Distribution::kByPiece;
  open(distribution == Distribution::kByFile ? own_part(context, paths.size())
                                             : Range{0, paths.size()});
  if (readers_of(context, distribution)
          .any(!options.sep.is_set() && looks_like_libsvm(files_.front().text.view))) {
    if (distribution == Distribution::kByFile) open({0, paths.size()});
    return;
  }
  std::vector<CsvText> texts;
  for (const TextFile& file : files_)
    texts.push_back({file.path, file.text.view, {}, file.text.is_mapped});
  csv_.emplace(context, texts, request, kCsvPieceBytes, distribution);
}

Table TextTable::read() {
  if (csv_) return csv_->read();
  Table table = parse_libsvm(context_, files_, request_);
  if (distributed_)
    own_rows(table, collective_of(context_)->rank, own_part(context_, table.rows()));
  return table;
}

}  // namespace gradfold

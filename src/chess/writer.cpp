#include "chess/writer.h"

#include "core/fail.h"

namespace gradfold::chess {

PositionWriter::PositionWriter(const std::string& path, Format format)
    : format_(format), file_(path), encoder_(spec_.encoder != nullptr ? spec_.encoder() : nullptr) {
  if (!encoder_ && spec_.encode == nullptr)
    fail_usage("the format {} is read but not written; use viri, binpack or plain", spec_.name);
}

void PositionWriter::add(const Record& record) {
  const Position& position = record.position;
  if (!has_score(record) && !spec_.has(FormatSpec::kUnscored)) {
    ++losses_.unscored;
  } else if (!record.has_result && !spec_.has(FormatSpec::kUnfinished)) {
    ++losses_.unfinished;
  } else if (record.move.is_none() && format_ == Format::kViri) {
    ++losses_.moveless;
  } else if (spec_.has(FormatSpec::kChess960) ||
             position.castling == position.standard_castling()) {
    encode(record);
  } else {
    ++losses_.chess960;
    Record standard = record;
    standard.position.castling = position.standard_castling();
    if (!is_possible(standard.position, record.move)) standard.move = {};
    encode(standard);
  }
}

void PositionWriter::encode(const Record& record) {
  ++records_;
  try {
    encoder_ ? encoder_->add(record, pending_) : spec_.encode(record, pending_);
  } catch (const Error& error) {
    fail("position {} does not fit the format {}: {}; use plain", records_, spec_.name,
         error.what());
  }
  if (pending_.size() < 65536) return;
  file_.write(pending_);
  pending_.clear();
}

void PositionWriter::commit() {
  if (encoder_) encoder_->finish(pending_);
  file_.write(pending_);
  file_.commit();
}

}  // namespace gradfold::chess

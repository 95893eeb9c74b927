#include "chess/stream.h"

#include <algorithm>

#include "core/fail.h"
#include "core/random.h"

namespace gradfold::chess {
namespace {

constexpr size_t kLanes = 16;
constexpr size_t kDrawnAtOnce = 1024;

}  // namespace

void check_filter(const PositionFile& file, const Filter& filter) {
  if (filter.skip_captures && !file.spec().has(FormatSpec::kMoves))
    fail_usage("{} holds no moves to find captures by; leave out skip_captures", file.path);
  if (filter.min_ply > 0 && file.format == Format::kBullet)
    fail_usage("{} holds no ply; leave out min_ply", file.path);
}

SampleStream::SampleStream(const Context& context, std::span<const PositionFile> files,
                           Selection selection, size_t buffer_samples, uint64_t seed)
    : context_(context), selection_(std::move(selection)), seed_(seed), files_(files) {
  for (size_t index = 0; index < files.size(); ++index) {
    const PositionFile& file = files[index];
    if (file.pieces.empty()) fail("{} is empty", file.path);
    if (file.format == Format::kFens)
      fail("{} holds no scored positions; give a format with scores or results", file.path);
    check_filter(file, selection_.filter);
    const double weight = selection_.weights.empty() ? 1 : selection_.weights[file.set];
    for (int copy = 0; copy < weight; ++copy) {
      for (const Range bytes : file.pieces) listed_.push_back({index, bytes, weight - copy});
    }
  }
  for (const Piece& piece : listed_) total_bytes_ += piece.bytes.size();
  lanes_.resize(std::min(kLanes, listed_.size()));
  // No record takes less than half a byte.
  buffer_.reset(
      round_up(std::min(buffer_samples, 2 * total_bytes_ * lanes_.size() + 1), lanes_.size()));
  order_.reset(buffer_.size());
}

void SampleStream::start_pass(uint64_t pass) {
  pieces_ = listed_;
  pass_ = pass;
  shuffle(std::span(pieces_), Random(seed_, Purpose::kPieceOrder, pass));
  for (size_t lane = 0; lane < lanes_.size(); ++lane)
    lanes_[lane] = {.next_piece = lane, .reader = {}};
  order_.reset(0);
  bytes_held_ = {};
  fillings_ = pass << 32;
  taken_ = 0;
  counts_ = {};
}

void SampleStream::fill(Lane& lane, std::span<Sample> part) const {
  Counts& seen = lane.counts = {};
  const Random draws(seed_, Purpose::kRowSample, pass_);
  size_t passed_over = 0;
  // A filter that keeps little must not keep the job from being cancelled.
  while (seen.kept < part.size() &&
         seen.filtered + seen.unscored + seen.unfinished + passed_over < 16 * part.size() &&
         lane.next_piece < pieces_.size()) {
    const Piece& piece = pieces_[lane.next_piece];
    if (!lane.reader) {
      lane.reader = std::make_unique<PieceReader>(files_[piece.file], piece.bytes);
      lane.reader_start = piece.bytes.begin;
      lane.records_read = 0;
    }
    const Record* record = lane.reader->next();
    if (record == nullptr) {
      lane.reader.reset();
      lane.bytes_done += piece.bytes.size();
      lane.next_piece += lanes_.size();
    } else if (piece.chance < 1 &&
               draws.branch(lane.next_piece).uniform(lane.records_read++) >= piece.chance) {
      ++passed_over;
    } else if (!has_score(*record) && selection_.needs_scores) {
      ++seen.unscored;
    } else if (!record->has_result && selection_.needs_results) {
      ++seen.unfinished;
    } else if (selection_.filter.keeps(*record)) {
      part[seen.kept++] = Sample(*record);
    } else {
      ++seen.filtered;
    }
  }
}

void SampleStream::refill() {
  const size_t part = buffer_.size() / lanes_.size();
  for_each_task(context_, lanes_.size(), [&](size_t lane, size_t) {
    fill(lanes_[lane], {&buffer_[lane * part], part});
  });
  size_t count = 0;
  bytes_held_ = {bytes_held_.end, 0};
  for (size_t index = 0; index < lanes_.size(); ++index) {
    const Lane& lane = lanes_[index];
    for (size_t i = 0; i < lane.counts.kept; ++i)
      order_[count++] = static_cast<uint32_t>(index * part + i);
    counts_.filtered += lane.counts.filtered;
    counts_.unscored += lane.counts.unscored;
    counts_.unfinished += lane.counts.unfinished;
    bytes_held_.end +=
        lane.bytes_done + (lane.reader ? lane.reader->offset() - lane.reader_start : 0);
  }
  counts_.kept += count;
  order_.reset(count);
  shuffle(std::span(order_), Random(seed_, Purpose::kSampleOrder, fillings_++));
  taken_ = 0;
}

size_t SampleStream::take(std::span<Sample> out) {
  size_t count = 0;
  const auto has_more = [&](const Lane& lane) { return lane.next_piece < pieces_.size(); };
  while (count < out.size()) {
    if (taken_ < order_.size()) {
      const size_t drawn = std::min(out.size() - count, order_.size() - taken_);
      for_each_slice(context_, drawn, kDrawnAtOnce, [&](Range part, size_t) {
        for (size_t i = part.begin; i < part.end; ++i) out[count + i] = buffer_[order_[taken_ + i]];
      });
      count += drawn;
      taken_ += drawn;
    } else if (std::any_of(lanes_.begin(), lanes_.end(), has_more)) {
      refill();
    } else {
      break;
    }
  }
  return count;
}

double SampleStream::fraction_done() const {
  const double drawn =
      static_cast<double>(taken_) / static_cast<double>(std::max<size_t>(order_.size(), 1));
  const auto before = static_cast<double>(bytes_held_.begin);
  return (before + drawn * (static_cast<double>(bytes_held_.end) - before)) /
         static_cast<double>(std::max<size_t>(total_bytes_, 1));
}

}  // namespace gradfold::chess

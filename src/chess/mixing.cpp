#include "chess/mixing.h"

#include <algorithm>
#include <bit>
#include <deque>

#include "core/fail.h"
#include "core/random.h"

namespace gradfold::chess {
namespace {

// Draws sources by how much each has left, from a binary tree of sums.
class Urn {
 public:
  Urn(const std::vector<size_t>& counts, Random random)
      : leaves_(std::bit_ceil(counts.size())), sums_(2 * leaves_), random_(random) {
    std::ranges::copy(counts, sums_.begin() + static_cast<ptrdiff_t>(leaves_));
    for (size_t node = leaves_; node-- > 1;) sums_[node] = sums_[2 * node] + sums_[2 * node + 1];
  }

  size_t left() const { return sums_[1]; }
  size_t left_of(size_t source) const { return sums_[leaves_ + source]; }

  size_t draw() const {
    size_t place = random_.bits(left()) % left();
    size_t node = 1;
    while (node < leaves_) {
      node *= 2;
      if (place >= sums_[node]) place -= sums_[node++];
    }
    return node - leaves_;
  }

  void take_one(size_t source) {
    for (size_t node = leaves_ + source; node > 0; node /= 2) --sums_[node];
  }

 private:
  size_t leaves_;
  std::vector<size_t> sums_;
  Random random_;
};

}  // namespace

Record Shuffler::Packed::unpacked() const {
  Record record = decode_marlin({board.data(), board.size()});
  record.position.halfmove_clock = halfmove_clock;
  record.move = move;
  record.score = score;
  record.ply = ply;
  record.fullmove = fullmove;
  record.has_result = has_result;
  return record;
}

void Shuffler::add(const Record& record) {
  if (held_.size() == most_held_) spill();
  Record bare = record;
  bare.position.halfmove_clock = bare.fullmove = 0;
  board_.clear();
  encode_marlin(bare, board_);
  held_.push_back({load<std::array<char, kMarlinBytes>>(board_, 0), record.move, record.ply,
                   record.fullmove, record.position.halfmove_clock,
                   static_cast<int16_t>(record.score), record.has_result});
}

void Shuffler::shuffle_held() {
  shuffle(std::span(held_), Random(seed_, Purpose::kSampleOrder, runs_.size()));
}

void Shuffler::spill() {
  shuffle_held();
  if (!spool_) spool_.emplace();
  spool_->append({reinterpret_cast<const char*>(held_.data()), held_.size() * sizeof(Packed)});
  runs_.push_back(held_.size());
  held_.clear();
}

void Shuffler::finish(const TakeRecord& take) {
  size_t given = 0;
  const auto give = [&](const Packed& packed) {
    if (given++ % 4096 == 0) throw_if_cancelled(context_);
    take(packed.unpacked());
  };
  if (runs_.empty()) {
    shuffle_held();
    std::ranges::for_each(held_, give);
    return;
  }
  spill();
  // The memory is shared out among the runs, which each read that many records at a time.
  const size_t block = std::max<size_t>(most_held_ / runs_.size(), 1);
  held_.resize(block * runs_.size());
  for (Urn urn(runs_, Random(seed_, Purpose::kPieceOrder)); urn.left() > 0;) {
    const size_t run = urn.draw();
    const size_t taken = runs_[run] - urn.left_of(run);
    if (taken % block == 0) {
      spool_->read((run * most_held_ + taken) * sizeof(Packed),
                   {reinterpret_cast<char*>(&held_[run * block]),
                    std::min(block, urn.left_of(run)) * sizeof(Packed)});
    }
    give(held_[run * block + taken % block]);
    urn.take_one(run);
  }
}

void interleave(const Context& context, std::span<const PositionFile> files, bool by_game,
                uint64_t seed, const TakeRecord& take) {
  std::vector<size_t> counts;
  std::deque<FileReader> readers;
  std::vector<const Record*> next;
  for (const PositionFile& file : files) {
    size_t& count = counts.emplace_back();
    for_each_record(context, file, [&](const Record&) { ++count; });
    next.push_back(readers.emplace_back(context, file).next());
  }
  for (Urn urn(counts, Random(seed, Purpose::kPieceOrder)); urn.left() > 0;) {
    const size_t file = urn.draw();
    for (bool goes_on = true; goes_on;) {
      if (next[file] == nullptr) fail("{} changed while it was read", files[file].path);
      const Record record = *next[file];
      take(record);
      urn.take_one(file);
      next[file] = readers[file].next();
      goes_on =
          by_game && urn.left_of(file) > 0 && next[file] != nullptr && record.leads_to(*next[file]);
    }
  }
}

}  // namespace gradfold::chess

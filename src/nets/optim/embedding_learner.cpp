#include <algorithm>
#include <numeric>

#include "nets/optim/gradient_gather.h"
#include "nets/optim/learner.h"

namespace gradfold {
namespace {

constexpr size_t kTaskFloats = 1 << 18;

// A task owns a part of the rows in use, in one strip of columns. It sums each row's gradients and
// updates the row. The parts reach the result only through the sums for shared rows, and a factored
// table's parts do not depend on the thread count.
class EmbeddingLearner : public Learner {
 public:
  EmbeddingLearner(const Context& context, Parameter& parameter,
                   const kernels::UpdateRule& first_rule, const RowIndex& index)
      : Learner(context, parameter, first_rule,
                parameter.factoring ? parameter.factoring->rows * parameter.shape.back() : 0),
        index_(index),
        gather_(index),
        tiling_(parameter.tiling()),
        shared_tiling_{shared_size_ / tiling_.width, tiling_.width, tiling_.tile_width} {
    if (parameter.factoring)
      factors_ = {parameter.factoring->map.data(), parameter.factoring->per_row};
    if (parameter.trains_packed) packed_.reset(parameter.size() / 2);
  }

  size_t scratch_floats() const override {
    return std::max(GradientGather::kChunkFloats, tiling_.tile_width);
  }

  Deposit start(const Context& context, const Feeds& /*feeds*/, size_t /*slices*/) override {
    const size_t wanted = is_factored() ? 64 : 4 * context.threads();
    const size_t affordable =
        1 + (index_.entries() + GradientGather::kRowCost * index_.rows().size()) *
                tiling_.tile_width / kTaskFloats;
    parts_ = std::min(ceil_div(wanted, tiling_.tiles()), affordable);
    sources_ = {index_.sources(), tiling_.width, tiling_.tile_width};
    if (is_packed()) sources_ = sources_.packed();
    gather_.plan(context, parts_, tiling_.tile_width, sources_.tile_width);
    if (is_factored()) shared_sums_.reset(ceil_div(wanted, tiling_.tiles()) * shared_size_);
    if (stale_ || is_packed()) join(context, index_.rows(), is_packed());
    stale_ = is_factored();
    gradients_.reset_roomily(std::max<size_t>(sources_.rows, 1) * sources_.width);
    return {.rows = gradients_.data(),
            .tiling = sources_,
            .first_rows = index_.first_sources(),
            .packed_weights = is_packed() ? packed_.data() : nullptr};
  }

  size_t tasks(size_t round) const override {
    return round == 0 ? tiling_.tiles() * parts_ : ceil_div(shared_size_, kScratchFloats / 8);
  }

  void run(size_t round, size_t task, float* scratch) override {
    if (round > 0) return update_shared(slice_of(shared_size_, kScratchFloats / 8, task), scratch);
    const size_t tile = task / parts_;
    const size_t part = task % parts_;
    const size_t width = tiling_.columns(tile).size();
    float* shared_sum = shared_tiling_.tile(shared_sums_.data() + part * shared_size_, tile).data;
    std::fill_n(shared_sum, shared_tiling_.rows * width, 0.0F);
    const kernels::UpdateArrays<float> strip =
        own_.rows_at(tile * tiling_.tile_width * tiling_.rows, width);
    for (Range chunks = gather_.chunks_of(part); chunks.size() > 0; ++chunks.begin) {
      const Range places = gather_.rows_of(chunks.begin);
      const auto rows = index_.rows().subspan(places.begin, places.size());
      gather_.sum(chunks.begin, {sources_.tile(gradients_.data(), tile), width, is_packed()},
                  scratch);
      if (is_factored()) kernels::spread_to_factors(scratch, width, factors_, rows, shared_sum);
      kernels::update_rows(rule, strip, rows, scratch);
    }
  }

  void settle(const Context& context) override {
    if (!stale_) return;
    std::vector<uint32_t> all(tiling_.rows);
    std::iota(all.begin(), all.end(), 0);
    join(context, all, false);
    stale_ = false;
  }

 private:
  bool is_packed() const { return parameter_.trains_packed; }

  void update_shared(Range part, float* scratch) {
    std::fill_n(scratch, part.size(), 0.0F);
    kernels::add_up_rows({parts_, part.size()}, {&shared_sums_[part.begin], shared_size_}, scratch);
    shared_.update(rule, part.begin, {scratch, part.size()});
  }

  // Works out the rows that the forward pass reads, from their own and their shared parts.
  void join(const Context& context, std::span<const uint32_t> rows, bool packs) {
    const size_t pieces = ceil_div(rows.size(), 1024);
    const auto clip = static_cast<float>(rule.clip);
    for_each_task(context, tiling_.tiles() * pieces, [&](size_t task, size_t) {
      const size_t tile = task / pieces;
      const Range piece = part_of(rows.size(), pieces, task % pieces);
      const std::span some = rows.subspan(piece.begin, piece.size());
      const float* own = tiling_.tile(own_.weights(), tile).data;
      const float* shared = shared_tiling_.tile(shared_.weights(), tile).data;
      if (packs) {
        kernels::pack_with_factors(own, shared, factors_, some, clip,
                                   tiling_.packed().tile(packed_.data(), tile).data);
      } else {
        kernels::add_factors(own, shared, tiling_.columns(tile).size(), factors_, some, clip,
                             tiling_.tile(parameter_.values.data(), tile).data);
      }
    });
  }

  const RowIndex& index_;
  GradientGather gather_;
  Tiling tiling_;
  Tiling shared_tiling_;
  Tiling sources_;
  kernels::Factors factors_;
  Buffer<float> packed_;  // the table as the forward pass reads it, if it trains packed
  Buffer<float> gradients_;
  Buffer<float> shared_sums_;  // (parts, shared size)
  size_t parts_ = 1;
};

}  // namespace

std::unique_ptr<Learner> make_embedding_learner(const Context& context, Parameter& parameter,
                                                const kernels::UpdateRule& rule,
                                                const RowIndex& index) {
  return std::make_unique<EmbeddingLearner>(context, parameter, rule, index);
}

}  // namespace gradfold

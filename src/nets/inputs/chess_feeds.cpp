#include "nets/inputs/chess_feeds.h"

#include "core/fail.h"
#include "core/text.h"
#include "loss/pointwise.h"

namespace gradfold {
namespace {

constexpr size_t kSliceRows = 256;

const chess::FeatureSet& features_of(const Blueprint& net) {
  if (!net.features) fail("this net has no chess layer, so it cannot read positions");
  for (const InputSpec& input : net.inputs) {
    if (input.name.find('.') == std::string::npos)
      fail("layer {}: positions give a net no input but its chess layer", quote(input.name));
    if (input.of_chess && input.single)
      fail("{} is a list of features, and cannot pick a bucket", input.name);
  }
  return *net.features;
}

}  // namespace

ChessFeeds::ChessFeeds(const Blueprint& net, const FitSpec& options)
    : features_(features_of(net)), wdl_(options.chess.wdl), eval_scale_(options.chess.eval_scale) {
  feeds_.inputs.resize(3);
}

const Feeds& ChessFeeds::in_order(const Context& context, std::span<const chess::Sample> samples) {
  const size_t rows = samples.size();
  offsets_.reset(rows + 1);
  counting_.reset(rows + 1);
  offsets_[0] = counting_[0] = 0;
  for (size_t row = 0, entries = 0; row < rows; ++row) {
    offsets_[row + 1] = entries += features_.active(samples[row]);
    counting_[row + 1] = row + 1;
  }
  mover_.reset(32 * rows);
  other_.reset(32 * rows);
  buckets_.reset(rows);
  targets_.reset(rows);
  for_each_slice(context, rows, kSliceRows, [&](Range slice, size_t) {
    for (size_t row = slice.begin; row < slice.end; ++row) {
      const chess::Sample& sample = samples[row];
      features_.list(sample, mover_.data() + offsets_[row], other_.data() + offsets_[row]);
      buckets_[row] = features_.output_bucket(sample);
      targets_[row] = static_cast<float>((1 - wdl_) * sigmoid(sample.score / eval_scale_) +
                                         wdl_ * (sample.result + 1) / 2);
    }
  });
  feeds_.rows = rows;
  feeds_.inputs[0] = {nullptr, offsets_.data(), mover_.data()};
  feeds_.inputs[1] = {nullptr, offsets_.data(), other_.data()};
  feeds_.inputs[2] = {nullptr, counting_.data(), buckets_.data()};
  feeds_.targets = targets_.data();
  return feeds_;
}

const Feeds& ChessFeeds::grouped(const Context& context, std::span<const chess::Sample> samples) {
  keys_.reset(samples.size());
  sorted_.reset(samples.size());
  for_each_slice(context, samples.size(), kSliceRows, [&](Range slice, size_t) {
    for (size_t row = slice.begin; row < slice.end; ++row) {
      const chess::Sample& sample = samples[row];
      const uint32_t kings =
          features_.block(sample, sample.mover) << 6 | features_.block(sample, sample.mover ^ 1);
      keys_[row] = kings << 6 | sample.pieces;
    }
  });
  const Buffer<uint32_t>& order =
      sorter_.sort(context, keys_.data(), nullptr, samples.size(), (1 << 18) - 1).positions;
  for_each_slice(context, samples.size(), kSliceRows, [&](Range slice, size_t) {
    for (size_t row = slice.begin; row < slice.end; ++row) sorted_[row] = samples[order[row]];
  });
  return in_order(context, sorted_);
}

}  // namespace gradfold

#include "train/nets/table_source.h"

#include <numeric>

#include "core/fail.h"

namespace gradfold {

TableSource::TableSource(const Context& context, EncodedTable table, const Targets& targets,
                         std::optional<EncodedImages> pictures, const NetReading& reading,
                         const FitSpec& options)
    : context_(context),
      table_(std::move(table)),
      pictures_(std::move(pictures)),
      options_(options),
      order_(table_.rows) {
  if (augments() && (!table_.images ||
                     (pictures_ && pictures_->shape().pixels() != table_.images->shape().pixels())))
    fail_usage(
        "flip and shift are for images, whose targets are labels or images of the same size");
  for (const double value : targets.values)
    targets_.push_back(static_cast<float>((value - reading.offset) / reading.scale));
  const double mean = std::accumulate(targets.weights.begin(), targets.weights.end(), 0.0) /
                      static_cast<double>(table_.rows);
  for (const double weight : targets.weights) weights_.push_back(static_cast<float>(weight / mean));
}

void TableSource::start_pass(uint64_t pass) {
  std::iota(order_.begin(), order_.end(), 0);
  shuffle(std::span(order_), Random(options_.training.random_state, Purpose::kSampleOrder, pass));
  pass_ = pass;
  taken_ = 0;
}

void TableSource::finish_images(std::span<const uint32_t> chosen) {
  const Random random(options_.training.random_state, Purpose::kAugment, pass_);
  const size_t size = pictures_ ? pictures_->shape().size() : 0;
  if (pictures_) batch_targets_.resize(chosen.size() * size);
  if (!pictures_ && !augments()) return;
  // An image and its target get the same flip and shift, since they draw the same numbers.
  const auto augment = [&](size_t sample, const EncodedImages& images, float* planes) {
    if (!augments()) return;
    const int64_t shift = options_.net.shift;
    const auto move = [&](size_t axis) {
      return static_cast<ptrdiff_t>(random.bits(3 * sample + axis) % (2 * shift + 1)) - shift;
    };
    flip_and_shift(images.shape(), options_.net.flip && random.bits(3 * sample) % 2 == 1, move(1),
                   move(2), images.blank(), planes);
  };
  const size_t task_rows = EncodedTable::rows_per_task(batch_.width);
  for_each_slice(context_, chosen.size(), task_rows, [&](Range part, size_t) {
    for (size_t i = part.begin; i < part.end; ++i) {
      augment(chosen[i], *table_.images, &batch_.numbers[i * batch_.width]);
      if (!pictures_) continue;
      pictures_->read(chosen[i], &batch_targets_[i * size]);
      augment(chosen[i], *pictures_, &batch_targets_[i * size]);
    }
  });
}

const Feeds* TableSource::next(size_t rows) {
  const auto chosen = std::span(order_).subspan(taken_, std::min(rows, order_.size() - taken_));
  if (chosen.empty()) return nullptr;
  taken_ += chosen.size();
  const auto gather = [&](const std::vector<float>& all, std::vector<float>& some) {
    some.resize(chosen.size());
    for (size_t i = 0; i < chosen.size(); ++i) some[i] = all[chosen[i]];
    return some.data();
  };
  batch_.gather(context_, table_, chosen);
  if (table_.images) finish_images(chosen);
  batch_.point(feeds_);
  feeds_.targets = pictures_ ? batch_targets_.data() : gather(targets_, batch_targets_);
  if (!weights_.empty()) feeds_.weights = gather(weights_, batch_weights_);
  return &feeds_;
}

}  // namespace gradfold

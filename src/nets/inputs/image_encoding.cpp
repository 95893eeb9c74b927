#include "nets/inputs/image_encoding.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kSliceImages = 256;

// Sums are taken about the first pixel, so that a large mean does not swamp the deviation.
struct PixelSums {
  double sum = 0;
  double squares = 0;
  float low = 0;
  float high = 0;

  void merge(const PixelSums& other) {
    *this = {sum + other.sum, squares + other.squares, std::min(low, other.low),
             std::max(high, other.high)};
  }
};

std::string size_text(Shape shape) {
  return fmt::format("{} × {} × {}", shape.channels, shape.height, shape.width);
}

}  // namespace

EncodedImages::EncodedImages(const Context& context, const Table& table, size_t column,
                             const Field& field, RowSet rows, double mean, double scale)
    : images_(column_at(table, column).images()),
      shape_(field.shape),
      rows_(std::move(rows)),
      mean_(static_cast<float>(mean)),
      scale_(static_cast<float>(scale)) {
  if (images_ == nullptr)
    fail("the net needs images, but column {} of {} holds none",
         quote(column_at(table, column).name()), describe_table(table));
  const Shape given = images_->shape;
  if (given != shape_ && (given != Shape{shape_.height, shape_.width, 1} || shape_.channels != 3)) {
    fail(
        "the images of {} are {} (channels, height, width), but the net's are {}; resize or "
        "convert them",
        describe_table(table), size_text(given), size_text(shape_));
  }
  if (images_->floats == nullptr) return;
  for_each_slice(context, rows_.size(), kSliceImages, [&](Range slice, size_t) {
    for (size_t position = slice.begin; position < slice.end; ++position) {
      if (!kernels::all_finite(images_->floats + rows_[position] * given.size(), given.size()))
        fail("{}: the image has a value that is NaN or infinite; mend or remove it",
             describe_row(table, rows_[position]));
    }
  });
}

PixelStatistics EncodedImages::measure(const Context& context) const {
  std::vector<float> first(shape_.size());
  read(0, first.data());
  const double origin = first.front();
  const auto sums = fold_slices<PixelSums>(context, rows(), kSliceImages, [&](Range slice) {
    std::vector<float> planes(shape_.size());
    PixelSums part;
    for (size_t position = slice.begin; position < slice.end; ++position) {
      read(position, planes.data());
      for (const float value : planes)
        part.merge({value - origin, (value - origin) * (value - origin), value, value});
    }
    return part;
  });
  const auto count = static_cast<double>(rows() * shape_.size());
  const double shift = sums.sum / count;
  const bool bytes =
      images_->bytes != nullptr || (sums.low == 0 && sums.high > 1 && sums.high <= 255);
  return {origin + shift, std::sqrt(std::max(sums.squares / count - shift * shift, 0.0)), sums.low,
          bytes ? 255 : std::max(sums.high, 1.0F)};
}

void EncodedImages::check_range(const Table& table) const {
  // A mean plus a deviation is at most 1.21 for values from 0 to 1, and tens for pictures in bytes.
  const float trained = std::fabs(mean_) + 1 / scale_;
  const size_t count = std::min(rows(), kSliceImages);
  std::vector<float> planes(shape_.size());
  double sum = 0;
  float high = 0;
  bool has_fractions = false;
  for (size_t index = 0; index < count; ++index) {
    images_->read(rows_[index * rows() / count], shape_.channels, 0, 1, planes.data());
    for (const float value : planes) {
      sum += value;
      high = std::max(high, value);
      has_fractions = has_fractions || (value > 0 && value < 1);
    }
  }
  if (trained < 1.25 && sum > 5 * static_cast<double>(count * planes.size())) {
    fail(
        "the images of {} reach {}, but the net was trained on values near 0 to 1; scale them as "
        "the training images were, such as by 1/255",
        describe_table(table), high);
  }
  if (trained > 16 && high <= 1 && has_fractions) {
    fail(
        "the images of {} lie within 0 and 1, but the net was trained on a mean of {:.3g}; scale "
        "them as the training images were, such as by 255",
        describe_table(table), mean_);
  }
}

}  // namespace gradfold

// How a column of images becomes a net's input, or its target.
#pragma once

#include "table/schema.h"

namespace gradfold {

struct PixelStatistics {
  double mean = 0;
  double deviation = 0;
  // The range that the values are taken to have: 0 to 1, 0 to 255, or else their own.
  double low = 0;
  double high = 1;
};

// Some images of a column, checked against a field and read as (value − mean) × scale.
class EncodedImages {
 public:
  EncodedImages(const Context& context, const Table& table, size_t column, const Field& field,
                RowSet rows, double mean = 0, double scale = 1);

  size_t rows() const { return rows_.size(); }
  Shape shape() const { return shape_; }
  // Returns what a pixel of 0 is read as.
  float blank() const { return -mean_ * scale_; }

  void read(size_t position, float* planes) const {
    images_->read(rows_[position], shape_.channels, mean_, scale_, planes);
  }
  PixelStatistics measure(const Context& context) const;
  // Throws if the images run from 0 to 255 where the mean and the scale are those of 0 to 1, or the
  // other way round.
  void check_range(const Table& table) const;

 private:
  const Images* images_;
  Shape shape_;
  RowSet rows_;
  float mean_;
  float scale_;
};

}  // namespace gradfold

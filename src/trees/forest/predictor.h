#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/parallel.h"
#include "table/field_reader.h"
#include "trees/forest/sweeper.h"
#include "trees/forest/walker.h"

namespace gradfold {

// A forest compiled for prediction. Sweeping and walking add the trees in the same order, so they
// give the same bits.
class Predictor {
 public:
  // Receives a block's raw scores: output k of row rows.begin + i is raw[k × stride + i].
  using Consume = std::function<void(Range rows, double* raw, size_t stride)>;

  Predictor(const Forest& forest, const std::vector<Field>& features);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  const Walker& walker() const { return walker_; }

  void predict(const Context& context, const std::vector<FieldReader>& readers, const RowSet& rows,
               const Consume& consume) const;

  // Writes (rows, the link's outputs).
  void predict_on(Device& device, const Context& context, const std::vector<FieldReader>& readers,
                  const RowSet& rows, Link link, double* out) const;

 private:
  size_t outputs_;
  UsedFeatures used_;
  CategoryTables tables_;
  Walker walker_;
  std::optional<Sweeper> sweeper_;
};

}  // namespace gradfold

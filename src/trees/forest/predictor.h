#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/parallel.h"
#include "table/field_reader.h"
#include "trees/forest/sweeper.h"
#include "trees/forest/walker.h"

namespace gradfold {

// Where results go: in the host's memory, or in that of the context's device.
struct ResultPlace {
  ResultPlace(double* place, bool is_on_device = false) : data(place), on_device(is_on_device) {}

  double* data;
  bool on_device;
};

// Calls write(place) with room on the host for `count` values, and then leaves them at `out`.
void write_from_host(const Context& context, ResultPlace out, size_t count,
                     const std::function<void(double*)>& write);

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
                  const RowSet& rows, Link link, ResultPlace out) const;

  // Does what explain_rows does for `forest`, which must be this one's, and gives the same bits.
  // Returns false, having written nothing, if the forest is too large or too deep for the device.
  bool explain_on(Device& device, const Context& context, const Forest& forest,
                  const std::vector<FieldReader>& readers, size_t rows,
                  const std::vector<uint32_t>& column_of, size_t width, ResultPlace out) const;

 private:
  size_t outputs_;
  UsedFeatures used_;
  CategoryTables tables_;
  Walker walker_;
  std::optional<Sweeper> sweeper_;
};

}  // namespace gradfold

#include <algorithm>
#include <array>

#include "device/job.h"
#include "trees/forest/predictor.h"

namespace gradfold {
namespace {

constexpr size_t kSlotBytes = size_t{32} << 20;
constexpr size_t kStagingSliceRows = 1024;

}  // namespace

void Predictor::predict_on(Device& device, const Context& context,
                           const std::vector<FieldReader>& readers, const RowSet& rows, Link link,
                           double* out) const {
  DeviceJob job(device);
  std::vector<WalkStep> steps = walker_.steps();
  for (WalkStep& step : steps) step.feature = used_.places[step.feature];
  std::vector<LinearTerm> terms = walker_.terms();
  for (LinearTerm& term : terms) term.feature = used_.places[term.feature];
  WalkKernel kernel{job.keep<WalkStep>(steps),
                    job.keep(tables_.bytes()),
                    job.keep<LinearTerm>(terms),
                    job.keep<double>(walker_.vectors()),
                    job.keep<uint32_t>(walker_.roots()),
                    job.keep<WalkOutputs>(walker_.outputs()),
                    walker_.outputs().size(),
                    job.keep<double>(walker_.base()),
                    outputs_,
                    link};
  const size_t features = used_.features.size();
  const size_t width = link.outputs(outputs_);
  const size_t row_bytes = (features + width) * sizeof(double);
  constexpr size_t kPadding = 2 * stream::detail::kAlignment;
  const size_t slot = job.open_slots(row_bytes + kPadding,
                                     std::min(kSlotBytes, rows.size() * row_bytes + kPadding));
  const size_t size = (slot - kPadding) / row_bytes;
  std::array<Buffer<double>, 2> staged;
  job.stream(
      ceil_div(rows.size(), size),
      [&](size_t index) {
        const Range batch = slice_of(rows.size(), size, index);
        Buffer<double>& values = staged[index % 2];
        values.reset(features * batch.size());
        for_each_slice(context, batch.size(), kStagingSliceRows, [&](Range slice, size_t) {
          for (size_t place = 0; place < features; ++place) {
            readers[used_.features[place]].read(
                rows, batch.begin + slice.begin,
                {&values[place * batch.size() + slice.begin], slice.size()});
          }
        });
        return std::vector<Piece>{
            {values.data(), nullptr, values.size() * sizeof(double)},
            {nullptr, out + batch.begin * width, batch.size() * width * sizeof(double)}};
      },
      [&](size_t index, void* const* where) {
        kernel.rows = slice_of(rows.size(), size, index).size();
        kernel.values = static_cast<const double*>(where[0]);
        kernel.out = static_cast<double*>(where[1]);
        job.launch(kernel, kernel.rows);
      },
      [](size_t) {});
}

}  // namespace gradfold

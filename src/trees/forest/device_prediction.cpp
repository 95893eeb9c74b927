#include "device/plugins.h"
#include "table/device_rows.h"
#include "trees/forest/predictor.h"

namespace gradfold {

void write_from_host(const Context& context, ResultPlace out, size_t count,
                     const std::function<void(double*)>& write) {
  if (!out.on_device) return write(out.data);
  Buffer<double> values(count);
  write(values.data());
  DeviceJob(*device_of(context)).write(out.data, values.data(), count);
}

void Predictor::predict_on(Device& device, const Context& context,
                           const std::vector<FieldReader>& readers, const RowSet& rows, Link link,
                           ResultPlace out) const {
  constexpr size_t kMostLocalBytes = size_t{64} << 10;  // more would leave room for too few groups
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
  DeviceRows(context, job, readers, used_.features, rows)
      .run({out.data, link.outputs(outputs_) * sizeof(double), out.on_device},
           [&](const on_device::RowValues& values, void* results) {
             const size_t local_bytes = used_.features.size() * job.limits().lanes *
                                        (values.are_doubles ? sizeof(double) : sizeof(float));
             const bool fits = local_bytes <= std::min(kMostLocalBytes, job.limits().local_bytes);
             kernel.local_features = fits ? static_cast<uint32_t>(used_.features.size()) : 0;
             kernel.values = values;
             kernel.out = static_cast<double*>(results);
             job.launch(kernel, values.rows, fits ? local_bytes : 0);
           });
}

}  // namespace gradfold

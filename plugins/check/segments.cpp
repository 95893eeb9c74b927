#include <cmath>
#include <cstdio>
#include <memory>

#include "backend.h"
#include "check/checks.h"
#include "device/job.h"
#include "support/stream_cases.h"

namespace gradfold {
namespace {

using namespace on_device;

constexpr size_t kSegmentRows = 20;

// Rows that stay on the device, in segments of equal length but for a first one that takes tiles.
SlotBatch<float> resident_rows(DeviceJob& job, size_t segments, size_t width) {
  constexpr size_t kJoined = 40;
  std::vector<uint64_t> offsets;
  for (size_t i = 0; i <= segments; ++i)
    offsets.push_back((i > 0 ? std::max(i, kJoined) : 0) * kSegmentRows);
  std::vector<float> values(segments * kSegmentRows * width);
  const Random random(1, Purpose::kWeights);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(random.uniform(i));
  return {ops::Reducer::kSum,
          width,
          width % 4 == 0,
          0,
          offsets.back(),
          segments,
          job.keep<uint64_t>(offsets),
          nullptr,
          job.keep<float>(values),
          nullptr,
          nullptr,
          nullptr};
}

ReduceKernel<float> reduction_of(DeviceJob& job, const SlotBatch<float>& rows, float* out) {
  return {rows, out, nullptr, nullptr,
          job.allocate<SlotBatch<float>::State>(2 * ceil_div(rows.slots, kTileSlots) * rows.width)};
}

// Every reducer's results, then the sum's gradients.
std::vector<float> results_on(Device& device, size_t width) {
  constexpr size_t kSegments = 501;
  constexpr size_t kReducers = 7;
  const size_t cells = kSegments * width;
  std::vector<float> results(cells * (kReducers + kSegmentRows) + kSegments * kSegmentRows);
  DeviceJob job(device);
  const SlotBatch<float> rows = resident_rows(job, kSegments, width);
  auto* out = job.allocate<float>(results.size());
  for (size_t reducer = 0; reducer < kReducers; ++reducer) {
    ReduceKernel<float> kernel = reduction_of(job, rows, out + reducer * cells);
    kernel.reducer = static_cast<ops::Reducer>(reducer);
    launch(device, kernel);
  }
  launch(device, SpreadKernel<float>{rows, out, nullptr, out + kReducers * cells, nullptr});
  launch(device, WeightKernel<float>{rows, out, out + (kReducers + kSegmentRows) * cells});
  job.read(results.data(), out, results.size());
  return results;
}

}  // namespace

std::unique_ptr<Device> host_device() { return std::make_unique<Backend<stream::CpuQueue>>(); }

void check_segments(Device& device, Device& host) {
  for (const size_t width : {12, 13}) {
    const std::vector<float> expected = results_on(host, width);
    const std::vector<float> found = results_on(device, width);
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] == expected[i] ||
          std::fabs(found[i] - expected[i]) <= 1e-5F * (1 + std::fabs(expected[i])))
        continue;
      testing::require(false, "segment result " + std::to_string(i) + " differs from the CPU's");
    }
  }
}

void time_segments(Device& device, size_t rows) {
  constexpr size_t kWidth = 64;
  const size_t segments = rows / kSegmentRows;
  const size_t bytes = segments * kSegmentRows * kWidth * sizeof(float);
  DeviceJob job(device);
  const ReduceKernel<float> kernel = reduction_of(job, resident_rows(job, segments, kWidth),
                                                  job.allocate<float>(segments * kWidth));
  auto* copy = job.allocate<float>(bytes / sizeof(float));
  const double bandwidth =
      2e-9 * bytes / seconds_for([&] { job.write(copy, kernel.values, bytes / sizeof(float)); });
  const double rate = 1e-9 * bytes * (1 + 1.0 / kSegmentRows) / seconds_for([&] {
                        launch(device, kernel);
                        job.finish();
                      });
  std::printf("segment sum of %zu x %zu: %.0f GB/s, %.0f%% of a device copy's %.0f GB/s\n", rows,
              kWidth, rate, 100 * rate / bandwidth, bandwidth);
}

}  // namespace gradfold

#include "dataset/device_bins.h"

#include <algorithm>
#include <functional>

#include "core/internals.h"
#include "table/device_rows.h"

namespace gradfold {
namespace {

// What BinKernel needs to know of the features.
struct Binners {
  Binners(const std::vector<FeatureBins>& bins, const on_device::RowLayout& layout)
      : by_byte(layout.bytes()) {
    using on_device::Binner;
    for (uint32_t feature = 0; feature < bins.size(); ++feature) {
      const FeatureBins& own = bins[feature];
      by_byte[layout.places[feature].byte] = {own.unused        ? Binner::kUnused
                                              : own.categorical ? Binner::kCategories
                                                                : Binner::kNumbers,
                                              static_cast<uint32_t>(features.size()),
                                              static_cast<uint32_t>(edges.size()),
                                              static_cast<uint32_t>(own.edges.size())};
      if (!own.unused) features.push_back(feature);
      edges.insert(edges.end(), own.edges.begin(), own.edges.end());
    }
  }

  std::vector<on_device::Binner> by_byte;
  std::vector<uint32_t> features;  // those that are read
  std::vector<double> edges;
};

std::vector<size_t> find_varying(DeviceJob& job, const DeviceBins& made, size_t rows,
                                 uint32_t* counts) {
  const on_device::RowLayout& layout = made.layout;
  const size_t stripes = ceil_div(job.limits().groups * job.limits().lanes / 8 + 1, layout.words);
  job.clear(counts, layout.bytes());
  job.launch(
      on_device::VarietyKernel{rows, layout.words, stripes,
                               reinterpret_cast<const uint32_t*>(made.memory.data()), counts},
      stripes * layout.words);
  std::vector<uint32_t> by_byte(layout.bytes());
  job.read(by_byte.data(), counts, by_byte.size());
  std::vector<size_t> varying;
  for (size_t feature = 0; feature < layout.places.size(); ++feature) {
    const on_device::BinPlace place = layout.places[feature];
    if (by_byte[place.byte] > 0 || by_byte[place.byte + place.wide] > 0) varying.push_back(feature);
  }
  return varying;
}

}  // namespace

on_device::RowLayout row_layout(const std::vector<FeatureBins>& bins) {
  std::vector<size_t> counts(bins.size());
  std::ranges::transform(bins, counts.begin(), &FeatureBins::count);
  return on_device::RowLayout(counts);
}

std::shared_ptr<const DeviceBins> DeviceBins::make(const Context& context,
                                                   std::span<const FieldReader> readers,
                                                   const std::vector<FeatureBins>& bins,
                                                   const RowSet& rows) {
  const std::shared_ptr<Device>& device = Internals::device(context);
  if (!device || std::ranges::any_of(readers, &FieldReader::is_sparse)) return nullptr;
  on_device::RowLayout layout = row_layout(bins);
  const Binners binners(bins, layout);
  const size_t bytes = rows.size() * layout.bytes();
  const size_t besides = binners.edges.size() * sizeof(double) + 64 * layout.bytes() +
                         rows.list().size_bytes() + 16 * stream::detail::kAlignment;
  if (const DeviceJob empty(*device);
      4 * bytes + besides > empty.bytes_left() || bytes > empty.limits().largest_block)
    return nullptr;

  const auto made = std::make_shared<DeviceBins>(device, std::move(layout), rows.size());
  DeviceJob job(*device, bytes);
  on_device::BinKernel kernel{{},
                              made->layout.words,
                              job.keep<on_device::Binner>(binners.by_byte),
                              job.keep<double>(binners.edges),
                              nullptr};
  auto* counts = job.allocate<uint32_t>(made->layout.bytes());
  DeviceRows(context, job, readers, binners.features, rows)
      .run({made->memory.data(), made->layout.bytes(), true},
           [&](const on_device::RowValues& values, void* out) {
             kernel.values = values;
             kernel.bins = static_cast<uint32_t*>(out);
             job.launch(kernel, values.rows * kernel.words);
           });
  made->varying_features = find_varying(job, *made, rows.size(), counts);
  return made;
}

}  // namespace gradfold

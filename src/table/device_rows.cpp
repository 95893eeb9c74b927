#include "table/device_rows.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "table/device_matrix.h"

namespace gradfold {
namespace {

using stream::detail::aligned;

constexpr size_t kBatchBytes = size_t{16} << 20;
// A slice is short so that a row-major source stays in cache from one feature to the next.
constexpr size_t kStagedSliceRows = 256;
constexpr size_t kCopiedSliceBytes = size_t{256} << 10;

}  // namespace

DeviceRows::DeviceRows(const Context& context, DeviceJob& job, std::span<const FieldReader> readers,
                       std::span<const uint32_t> features, const RowSet& rows)
    : context_(context), job_(job), readers_(readers), features_(features), rows_(rows) {
  std::vector<const Chunk*> chunks;
  chunks.reserve(features.size());
  for (const uint32_t feature : features) chunks.push_back(readers[feature].plain_chunk());
  const auto all_store = [&](Storage storage) {
    return std::ranges::all_of(
        chunks, [&](const Chunk* chunk) { return chunk != nullptr && chunk->storage == storage; });
  };
  whole_.are_doubles = !all_store(Storage::kFloat32);
  if (chunks.empty() || (whole_.are_doubles && !all_store(Storage::kFloat64))) return;
  const DeviceMatrix* matrix = chunks.front()->matrix;
  if (matrix == nullptr || matrix->device->name != job.device().name ||
      std::ranges::any_of(chunks, [&](const Chunk* chunk) { return chunk->matrix != matrix; }))
    return;
  const ptrdiff_t step = matrix->column_step * static_cast<ptrdiff_t>(value_bytes());
  std::vector<uint32_t> columns;
  columns.reserve(chunks.size());
  for (const Chunk* chunk : chunks) {
    const ptrdiff_t offset = static_cast<const char*>(chunk->data) - matrix->data;
    columns.push_back(step != 0 ? static_cast<uint32_t>(offset / step) : 0);
  }
  matrix_ = matrix;
  whole_.data = matrix->data;
  whole_.row_step = matrix->row_step;
  whole_.column_step = matrix->column_step;
  whole_.listed = job.keep(rows.list());
  whole_.columns = job.keep<uint32_t>(columns);
}

on_device::RowValues DeviceRows::in_place(Range batch) const {
  on_device::RowValues values = whole_;
  values.rows = batch.size();
  if (values.listed != nullptr) {
    values.listed += batch.begin;
  } else {
    values.data =
        matrix_->data + static_cast<ptrdiff_t>(batch.begin * value_bytes()) * values.row_step;
  }
  return values;
}

// Writes (features, the batch's rows).
template <class T>
void DeviceRows::stage(Range batch, T* staged) const {
  for_each_slice(context_, batch.size(), kStagedSliceRows, [&](Range slice, size_t) {
    std::array<double, kStagedSliceRows> values;
    for (size_t place = 0; place < features_.size(); ++place) {
      readers_[features_[place]].read(rows_, batch.begin + slice.begin,
                                      {values.data(), slice.size()});
      std::copy_n(values.begin(), slice.size(), staged + place * batch.size() + slice.begin);
    }
  });
}

void DeviceRows::run(RowResults results, const Launch& launch) {
  const size_t rows = rows_.size();
  auto* out = static_cast<char*>(results.data);
  const size_t bytes_up = are_in_place() ? 0 : features_.size() * value_bytes();
  const size_t bytes_down = results.on_device ? 0 : results.row_bytes;
  const size_t row_bytes = bytes_up + bytes_down;
  if (row_bytes == 0) {
    launch(are_in_place() ? in_place({0, rows}) : on_device::RowValues{rows}, out);
    return job_.finish();
  }
  constexpr size_t kPadding = 2 * stream::detail::kAlignment;
  const size_t slot =
      job_.open_slots(row_bytes + kPadding, std::min(kBatchBytes, rows * row_bytes + kPadding));
  const size_t size = (slot - kPadding) / row_bytes;
  const std::array staged{job_.device().staging(Device::kEvenBatches, slot),
                          job_.device().staging(Device::kOddBatches, slot)};
  const auto staged_results = [&](size_t index) {
    return staged[index % 2] + aligned(size * bytes_up);
  };
  job_.stream(
      ceil_div(rows, size),
      [&](size_t index) {
        throw_if_cancelled(context_);
        const Range batch = slice_of(rows, size, index);
        void* values = staged[index % 2];
        if (bytes_up > 0 && whole_.are_doubles) stage(batch, static_cast<double*>(values));
        if (bytes_up > 0 && !whole_.are_doubles) stage(batch, static_cast<float*>(values));
        return std::vector<Piece>{{values, nullptr, batch.size() * bytes_up},
                                  {nullptr, staged_results(index), batch.size() * bytes_down}};
      },
      [&](size_t index, void* const* where) {
        const Range batch = slice_of(rows, size, index);
        launch(are_in_place() ? in_place(batch)
                              : on_device::RowValues{batch.size(), where[0], whole_.are_doubles, 1,
                                                     static_cast<int64_t>(batch.size())},
               results.on_device ? out + batch.begin * results.row_bytes : where[1]);
      },
      [&](size_t index) {
        const Range batch = slice_of(rows, size, index);
        for_each_slice(context_, batch.size() * bytes_down, kCopiedSliceBytes,
                       [&](Range bytes, size_t) {
                         std::memcpy(out + batch.begin * bytes_down + bytes.begin,
                                     staged_results(index) + bytes.begin, bytes.size());
                       });
      });
}

std::vector<Column> DeviceRows::fetch() {
  const size_t row_bytes = features_.size() * value_bytes();
  const auto copy = std::make_shared<Buffer<char>>(rows_.size() * row_bytes);
  run({copy->data(), row_bytes}, [&](const on_device::RowValues& values, void* out) {
    job_.launch(on_device::GatherKernel{values, features_.size(), out},
                values.rows * features_.size());
  });
  std::vector<Column> columns;
  columns.reserve(features_.size());
  while (columns.size() < features_.size()) {
    const Chunk chunk{.data = copy->data() + columns.size() * value_bytes(),
                      .rows = rows_.size(),
                      .storage = whole_.are_doubles ? Storage::kFloat64 : Storage::kFloat32,
                      .stride = static_cast<ptrdiff_t>(row_bytes),
                      .owner = copy};
    columns.emplace_back("", ColumnType::kNumber, std::vector{chunk});
  }
  return columns;
}

}  // namespace gradfold

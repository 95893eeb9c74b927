#include "device/row_pages.h"

#include <algorithm>

namespace gradfold {
namespace {

constexpr size_t kFewestPageRows = 32;
constexpr size_t kLargestSlot = size_t{256} << 20;  // longer copies only overlap less

}  // namespace

size_t RowPages::add(const void* host, size_t row_bytes, size_t planes) {
  // A pass writes only to the arrays that their owner can change.
  arrays_.push_back({static_cast<char*>(const_cast<void*>(host)), row_bytes, planes});
  return arrays_.size() - 1;
}

size_t RowPages::add_resident(const void* device, size_t row_bytes) {
  arrays_.push_back(
      {.row_bytes = row_bytes, .device = static_cast<char*>(const_cast<void*>(device))});
  return arrays_.size() - 1;
}

size_t RowPages::add_for_each_page(size_t bytes) {
  arrays_.push_back({.page_bytes = bytes});
  return arrays_.size() - 1;
}

void RowPages::pin(size_t array) {
  const Array& held = arrays_[array];
  if (resident_ && held.host != nullptr) job_.pin(held.host, bytes_of(held));
}

void RowPages::place() {
  std::vector<Array*> unplaced;
  size_t padding = (arrays_.size() + 1) * stream::detail::kAlignment;
  size_t row_bytes = 0;
  size_t largest = 0;
  for (Array& array : arrays_) {
    if (array.device != nullptr) continue;
    unplaced.push_back(&array);
    padding += array.page_bytes;
    row_bytes += array.planes * array.row_bytes;
    largest = std::max(largest, bytes_of(array));
  }
  resident_ =
      rows_ * row_bytes + padding <= job_.bytes_left() && largest <= job_.limits().largest_block;
  if (resident_) {
    for (Array* array : unplaced) {
      array->device = job_.allocate<char>(bytes_of(*array));
      host_changed(array - arrays_.data());
    }
    return;
  }
  job_.require(2 * kFewestPageRows * row_bytes + 3 * padding);
  const size_t slot = std::min(kLargestSlot, job_.limits().largest_block / 2);
  page_rows_ = std::min((job_.bytes_left() - 3 * padding) / (2 * row_bytes),
                        std::max(slot / row_bytes, kFewestPageRows));
  job_.open_slots(page_rows_ * row_bytes + padding, 0);
  for (Array* array : unplaced) {
    if (array->host == nullptr) {
      array->own.resize(bytes_of(*array));
      array->host = array->own.data();
    }
    job_.pin(array->host, bytes_of(*array));
  }
}

void RowPages::host_changed(size_t array) {
  const Array& held = arrays_[array];
  if (resident_ && held.host != nullptr) job_.write(held.device, held.host, bytes_of(held));
}

void RowPages::fetch(size_t array) {
  const Array& held = arrays_[array];
  if (resident_) job_.read(held.host, held.device, bytes_of(held));
}

void RowPages::pass(const std::vector<Use>& uses, const std::function<void(Page)>& launch) {
  const auto offset_of = [&](const Use& use, size_t row) {
    return (use.first_plane * rows_ + row) * arrays_[use.array].row_bytes;
  };
  if (resident_) {
    std::vector<void*> where;
    where.reserve(uses.size());
    for (const Use& use : uses) where.push_back(arrays_[use.array].device + offset_of(use, 0));
    return launch({rows_, where.data()});
  }
  const auto rows_in = [&](size_t page) { return std::min(page_rows_, rows_ - page * page_rows_); };
  const auto piece_of = [&](const Use& use, size_t page) -> Piece {
    const Array& array = arrays_[use.array];
    if (array.device != nullptr) return {};
    char* host = array.host + offset_of(use, page * page_rows_) + page * array.page_bytes;
    return {(use.access & kRead) != 0 ? host : nullptr, (use.access & kWrite) != 0 ? host : nullptr,
            rows_in(page) * array.row_bytes + array.page_bytes, use.planes,
            rows_ * array.row_bytes};
  };
  job_.stream(
      pages(),
      [&](size_t page) {
        std::vector<Piece> pieces;
        pieces.reserve(uses.size());
        for (const Use& use : uses) pieces.push_back(piece_of(use, page));
        return pieces;
      },
      [&](size_t page, void* const* streamed) {
        std::vector<void*> where(streamed, streamed + uses.size());
        for (size_t index = 0; index < uses.size(); ++index) {
          if (char* device = arrays_[uses[index].array].device)
            where[index] = device + offset_of(uses[index], page * page_rows_);
        }
        launch({rows_in(page), where.data()});
      },
      [](size_t) {});
}

}  // namespace gradfold

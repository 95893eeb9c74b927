// The double buffering behind gradfold/stream.h. Not part of the public interface.
#pragma once

#include <array>
#include <vector>

#include "gradfold/stream/queue.h"

namespace gradfold::stream::detail {

// One array's part of a batch: `planes` runs of `bytes`, which lie together on the device.
struct Piece {
  const void* from = nullptr;  // uploaded, unless null
  void* to = nullptr;          // downloaded, unless null
  std::size_t bytes = 0;
  std::size_t planes = 1;
  std::size_t host_stride = 0;  // bytes between planes
};

inline constexpr std::size_t kAlignment = 256;

constexpr std::size_t aligned(std::size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

constexpr std::size_t groups_for(std::size_t items, std::size_t lanes, std::size_t most) {
  const std::size_t wanted = items / lanes + 1;
  return wanted < most ? wanted : most;
}

// Two slots of device memory. While a kernel works in one, the other is emptied and filled.
class Pipeline {
 public:
  Pipeline(Queue& queue, char* first_slot, char* second_slot)
      : queue_(queue), slots_{first_slot, second_slot} {}

  // describe(batch) returns the pieces, which must fit a slot when aligned. launch(batch, where)
  // starts kernels, with where[i] the device copy of piece i, or null if that is empty.
  // arrived(batch) is called once the batch is back, and before describe(batch + 2).
  template <class Describe, class Launch, class Arrived>
  void run(std::size_t batches, const Describe& describe, const Launch& launch,
           const Arrived& arrived) {
    try {
      for (std::size_t batch = 0; batch < batches + 2; ++batch) {
        const int slot = static_cast<int>(batch % 2);
        if (batch >= 2) {
          queue_.wait(kDownloaded + slot);
          arrived(batch - 2);
        }
        if (batch < batches) {
          upload(slot, describe(batch));
          launch(batch, where_[slot].data());
          queue_.record(kCompute, kComputed + slot);
        }
        // A download to pageable memory blocks the host, so the next batch is started first.
        if (batch >= 1 && batch <= batches) download(1 - slot);
      }
    } catch (...) {
      queue_.finish();  // nothing may touch the caller's arrays after this
      throw;
    }
  }

 private:
  static constexpr int kUploaded = 0;
  static constexpr int kComputed = 2;
  static constexpr int kDownloaded = 4;

  void upload(int slot, const std::vector<Piece>& pieces) {
    pieces_[slot] = pieces;
    where_[slot].clear();
    char* next = slots_[slot];
    for (const Piece& piece : pieces) {
      where_[slot].push_back(piece.bytes > 0 ? next : nullptr);
      for (std::size_t i = 0; i < piece.planes && piece.from != nullptr && piece.bytes > 0; ++i) {
        queue_.copy(kUpload, next + i * piece.bytes,
                    static_cast<const char*>(piece.from) + i * piece.host_stride, piece.bytes);
      }
      next += aligned(piece.bytes * piece.planes);
    }
    queue_.record(kUpload, kUploaded + slot);
    queue_.hold(kCompute, kUploaded + slot);
  }

  void download(int slot) {
    queue_.hold(kDownload, kComputed + slot);
    for (std::size_t index = 0; index < pieces_[slot].size(); ++index) {
      const Piece& piece = pieces_[slot][index];
      for (std::size_t i = 0; i < piece.planes && piece.to != nullptr && piece.bytes > 0; ++i) {
        queue_.copy(kDownload, static_cast<char*>(piece.to) + i * piece.host_stride,
                    static_cast<char*>(where_[slot][index]) + i * piece.bytes, piece.bytes);
      }
    }
    queue_.record(kDownload, kDownloaded + slot);
  }

  Queue& queue_;
  std::array<char*, 2> slots_;
  std::array<std::vector<Piece>, 2> pieces_;
  std::array<std::vector<void*>, 2> where_;
};

}  // namespace gradfold::stream::detail

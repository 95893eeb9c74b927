// What the library does with a context's collective.
#pragma once

#include <type_traits>
#include <utility>

#include "cluster/collective.h"
#include "core/parallel.h"
#include "core/platform/cpu_limits.h"

namespace gradfold {

// The first worker is the one that reports and writes files. A job that runs alone is the first.
inline bool is_first_worker(const Context& context) {
  return collective_of(context) == nullptr || collective_of(context)->rank == 0;
}

// This worker's part, when `count` items are divided evenly among the workers of a cluster.
inline Range own_part(const Context& context, size_t count) {
  return part_of(count, collective_of(context)->size, collective_of(context)->rank);
}

// A message between workers. Values are taken out in the order in which they were put in.
class Packet {
 public:
  explicit Packet(std::string bytes = {}) : bytes_(std::move(bytes)) {}

  template <class T>
  Packet& put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  // Puts the length and the items of a string, a vector or a span.
  template <class Values>
  Packet& put_all(const Values& values) {
    put(values.size());
    bytes_.append(reinterpret_cast<const char*>(values.data()),
                  values.size() * sizeof(*values.data()));
    return *this;
  }

  template <class T>
  T take() {
    T value;
    copy_next(&value, sizeof value);
    return value;
  }
  template <class Values>
  Values take_all() {
    Values values;
    values.resize(take<size_t>());
    copy_next(values.data(), values.size() * sizeof(*values.data()));
    return values;
  }

  const std::string& bytes() const { return bytes_; }
  bool is_empty() const { return taken_ == bytes_.size(); }

 private:
  friend std::vector<Packet> all_gather(const Context& context, Packet own);
  void copy_next(void* to, size_t count);

  std::string bytes_;
  size_t taken_ = 0;
};

// Returns every worker's packet, by rank. If any worker has been asked to cancel, all of them
// throw. A job on a cluster is cancelled nowhere else, so no worker is left waiting.
std::vector<Packet> all_gather(const Context& context, Packet own);

void reduce_scatter(const Context& context, std::span<int64_t> words, std::span<const size_t> cuts);

// Gives every worker the bytes that the others wrote. Each byte must have been written by at most
// one worker, and be 0 in the rest.
void all_combine(const Context& context, std::span<std::byte> memory);

// How many cores a worker that is allowed `own` may keep busy, and at least 1, if each core and the
// quota are split evenly between the workers of its machine. `everyone` includes `own`.
int own_core_count(const CoreSet& own, const std::vector<CoreSet>& everyone,
                   std::optional<int> quota);

}  // namespace gradfold

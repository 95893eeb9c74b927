#include "cluster/cluster.h"

#include <cstring>
#include <map>

#include "core/fail.h"

namespace gradfold {

void Packet::copy_next(void* to, size_t count) {
  if (count > bytes_.size() - taken_)
    fail("the workers are out of step; give them the same options and the same version");
  if (count > 0) std::memcpy(to, bytes_.data() + taken_, count);
  taken_ += count;
}

std::vector<Packet> all_gather(const Context& context, Packet own) {
  Collective& collective = *collective_of(context);
  own.put(context.should_cancel && context.should_cancel());
  collective.bytes_sent += own.bytes_.size() * (collective.size - 1);
  std::vector<Packet> all;
  for (std::string& bytes : collective.all_gather(own.bytes_)) {
    if (bytes.back() != 0) throw Error(Error::Kind::kCancelled, "interrupted");
    bytes.pop_back();
    all.emplace_back(std::move(bytes));
  }
  return all;
}

void reduce_scatter(const Context& context, std::span<int64_t> words,
                    std::span<const size_t> cuts) {
  Collective& collective = *collective_of(context);
  collective.bytes_sent +=
      (words.size() - (cuts[collective.rank + 1] - cuts[collective.rank])) * sizeof(int64_t);
  collective.reduce_scatter(words, cuts);
}

void all_combine(const Context& context, std::span<std::byte> memory) {
  const Collective& collective = *collective_of(context);
  std::vector<int64_t> words(ceil_div(memory.size(), sizeof(int64_t)));
  std::memcpy(words.data(), memory.data(), memory.size());
  std::vector<size_t> cuts;
  for (size_t rank = 0; rank <= collective.size; ++rank)
    cuts.push_back(words.size() * rank / collective.size);
  reduce_scatter(context, words, cuts);
  const Range own = own_part(context, words.size());
  auto next = words.begin();
  for (Packet& part :
       all_gather(context, Packet().put_all(std::span(words).subspan(own.begin, own.size()))))
    next = std::ranges::copy(part.take_all<std::vector<int64_t>>(), next).out;
  std::memcpy(memory.data(), words.data(), memory.size());
}

int own_core_count(const CoreSet& own, const std::vector<CoreSet>& everyone,
                   std::optional<int> quota) {
  std::map<int, int> users;  // how many workers may run on each core
  for (const CoreSet& cores : everyone) {
    for (const int core : cores) ++users[core];
  }
  double owned = 1e-6;  // so that six thirds are not rounded down to 1
  for (const int core : own) owned += 1.0 / users.at(core);
  const int of_quota = quota ? *quota / static_cast<int>(everyone.size()) : kMaxThreads;
  return std::max(1, std::min(static_cast<int>(owned), of_quota));
}

}  // namespace gradfold

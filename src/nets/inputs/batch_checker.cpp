#include "nets/inputs/batch_checker.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold {
namespace {

void check_values(const InputSpec& spec, std::span<const float> values, size_t wanted) {
  if (values.size() != wanted)
    fail("the input {} has {} values, but needs {}", quote(spec.name), values.size(), wanted);
  if (kernels::all_finite(values.data(), values.size())) return;
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  fail("the input {} has {} at position {}; every value must be finite", quote(spec.name), *bad,
       bad - values.begin());
}

void check_lists(const InputSpec& spec, std::span<const uint64_t> offsets,
                 std::span<const uint32_t> indices, size_t rows) {
  if (offsets.size() != rows + 1 || offsets.front() != 0 || offsets.back() != indices.size())
    fail("the input {} needs {} offsets, from 0 up to its {} indices", quote(spec.name), rows + 1,
         indices.size());
  for (size_t row = 0; row < rows; ++row) {
    if (offsets[row + 1] < offsets[row])
      fail("the offsets of {} fall after row {}", quote(spec.name), row);
    if (spec.single && offsets[row + 1] != row + 1)
      fail("the input {} picks a bucket, so row {} needs exactly one index", quote(spec.name), row);
  }
  uint32_t largest = 0;
  for (const uint32_t index : indices) largest = std::max(largest, index);
  if (largest < spec.range) return;
  const size_t at = std::find(indices.begin(), indices.end(), largest) - indices.begin();
  fail("the input {} has the index {} in row {}, outside the range [0, {})", quote(spec.name),
       largest, std::upper_bound(offsets.begin(), offsets.end(), at) - offsets.begin() - 1,
       spec.range);
}

void check_names(const Blueprint& net, const Batch& batch) {
  const auto is_given = [&](const InputSpec& spec) { return batch.inputs.contains(spec.name); };
  if (batch.inputs.size() == net.inputs.size() && std::ranges::all_of(net.inputs, is_given)) return;
  std::vector<std::string> wanted;
  std::vector<std::string> given;
  for (const InputSpec& spec : net.inputs) wanted.push_back(quote(spec.name));
  for (const auto& [name, input] : batch.inputs) given.push_back(quote(name));
  fail_usage("the net's inputs are {}, but the batch has {}", join(wanted, ", "),
             given.empty() ? "none" : join(given, ", "));
}

void check_targets(const Batch& batch, const NetLoss& loss, size_t outputs) {
  if (batch.rows == 0) fail("a step needs at least one row");
  if (batch.targets.size() != batch.rows * loss.targets(outputs))
    fail("there are {} targets, but {} rows need {} each", batch.targets.size(), batch.rows,
         loss.targets(outputs));
  loss.check(batch.targets, outputs);
  if (!batch.weights.empty() && batch.weights.size() != batch.rows)
    fail("there are {} weights for {} rows", batch.weights.size(), batch.rows);
  for (size_t row = 0; row < batch.weights.size(); ++row) {
    if (!(batch.weights[row] >= 0) || std::isinf(batch.weights[row]))
      fail("row {}: the weight is {}, but must be finite and 0 or more", row, batch.weights[row]);
  }
}

}  // namespace

const Feeds& BatchChecker::check(const Blueprint& net, const Batch& batch, const NetLoss* loss) {
  if (batch.rows > kMostRows)
    fail("a batch has {} rows, and the limit is {}", batch.rows, kMostRows);
  check_names(net, batch);
  feeds_.inputs.resize(net.inputs.size());
  even_offsets_.resize(net.inputs.size());
  for (size_t index = 0; index < net.inputs.size(); ++index) {
    const InputSpec& spec = net.inputs[index];
    Batch::Input input = batch.inputs.find(spec.name)->second;
    if (!spec.is_lists() && !(input.indices.empty() && input.offsets.empty()))
      fail("the input {} takes numbers, not indices", quote(spec.name));
    if (spec.is_lists() && input.offsets.empty()) {
      const size_t length = input.indices.size() / std::max<size_t>(batch.rows, 1);
      if (length * batch.rows != input.indices.size())
        fail("the {} indices of {} do not make {} equal lists; give offsets", input.indices.size(),
             quote(spec.name), batch.rows);
      Buffer<uint64_t>& offsets = even_offsets_[index];
      offsets.reset(batch.rows + 1);
      for (size_t row = 0; row <= batch.rows; ++row) offsets[row] = row * length;
      input.offsets = offsets;
    }
    check_values(spec, input.values,
                 spec.weighted ? input.indices.size() : batch.rows * spec.shape.size());
    if (spec.is_lists()) check_lists(spec, input.offsets, input.indices, batch.rows);
    feeds_.inputs[index] = {input.values.empty() ? nullptr : input.values.data(),
                            input.offsets.data(), input.indices.data()};
  }
  if (loss != nullptr) check_targets(batch, *loss, net.output.shape.size());
  feeds_.rows = batch.rows;
  feeds_.targets = batch.targets.data();
  feeds_.weights = batch.weights.empty() ? nullptr : batch.weights.data();
  return feeds_;
}

}  // namespace gradfold

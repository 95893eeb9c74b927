#include "trees/boost/vector_leaves.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "kernels/bin_sums.h"
#include "kernels/histogram.h"
#include "trees/cpu/histogram_builder.h"
#include "trees/growth/grower.h"

namespace gradfold {
namespace {

using kernels::CellFormat;

constexpr size_t kVectorTileRows = 512;
// This many rows are summed in narrow cells, whose hessians have 47 bits.
constexpr int kNarrowRowBits = 13;
constexpr size_t kNarrowRows = size_t{1} << kNarrowRowBits;

// The work on all outputs is cut into tasks of one output and one part of the rows.
struct OutputParts {
  OutputParts(const Context& context, const RowArrays& arrays)
      : rows(arrays.rows),
        parts(std::clamp<size_t>(rows / kNarrowRows, 1,
                                 ceil_div(4 * context.threads(), arrays.outputs))),
        tasks(parts * arrays.outputs) {}

  size_t output(size_t task) const { return task / parts; }
  Range range(size_t task) const { return part_of(rows, parts, task % parts); }

  size_t rows;
  size_t parts;
  size_t tasks;
};

struct LeafSums : kernels::Sums {
  void merge(const kernels::Sums& other) { static_cast<Sums&>(*this) = *this + other; }
};

// A vector of length 1, whose entries are close to normal draws.
std::vector<double> random_direction(Random random, size_t size) {
  std::vector<double> direction(size);
  double squares = 0;
  for (size_t index = 0; index < size; ++index) {
    for (size_t term = 0; term < 4; ++term)
      direction[index] += random.uniform(4 * index + term) - 0.5;
    squares += direction[index] * direction[index];
  }
  for (double& entry : direction) entry /= std::sqrt(squares);
  return direction;
}

// Sets out[row] to the sum over outputs of the factor times the row's value in `planes`.
void project(const float* planes, size_t stride, std::span<const float> factors, Range rows,
             float* out) {
  std::array<float, kVectorTileRows> sums{};
  for (size_t output = 0; output < factors.size(); ++output) {
    const float* values = planes + output * stride + rows.begin;
    for (size_t row = 0; row < rows.size(); ++row) sums[row] += factors[output] * values[row];
  }
  std::copy_n(sums.begin(), rows.size(), out + rows.begin);
}

}  // namespace

const char* obstacle_to_vector_leaves(const TreeSettings& settings, const Objective& objective) {
  if (objective.leaf_quantile(0)) return "an objective whose leaves are quantiles";
  if (settings.linear_tree.value_or(false)) return "linear_tree";
  if (settings.path_smooth > 0) return "path_smooth";
  if (std::ranges::any_of(settings.monotone, [](int8_t direction) { return direction != 0; }))
    return "monotone_constraints";
  return settings.num_leaves > 32768 ? "a num_leaves above 32768" : nullptr;
}

VectorLeaves::VectorLeaves(const Context& context, const TreeSettings& settings,
                           const Objective& objective, const Workers& workers, RowArrays all)
    : context_(context),
      settings_(settings),
      workers_(workers),
      all_(all),
      has_units_(objective.link().kind == Link::Kind::kIdentity ||
                 objective.link().kind == Link::Kind::kSignedSquare),
      gradients_(all.rows),
      hessians_(all.hessians != nullptr ? all.rows : 0) {}

RowArrays VectorLeaves::sketch() {
  return {all_.rows, 1, nullptr, gradients_.data(), hessians_.data(), all_.in_sample};
}

void VectorLeaves::measure() {
  const OutputParts cut(context_, all_);
  magnitudes_.assign(all_.outputs, {});
  const auto gather = [&](const auto& measure_part) {
    std::vector<Magnitudes> found(cut.tasks);
    for_each_task(context_, cut.tasks, [&](size_t task, size_t) {
      const Range rows = cut.range(task);
      measure_part(cut.output(task), cut.output(task) * all_.rows + rows.begin, rows.size(),
                   found[task]);
    });
    for (size_t task = 0; task < cut.tasks; ++task)
      magnitudes_[cut.output(task)].merge(found[task]);
    workers_.merge(std::span(magnitudes_));
  };
  gather([&](size_t, size_t first, size_t count, Magnitudes& part) {
    part.largest[0] = kernels::max_magnitude(all_.gradients + first, count);
    part.largest[1] =
        all_.hessians != nullptr ? kernels::max_magnitude(all_.hessians + first, count) : 0;
    part.has_hessians = all_.hessians != nullptr;
  });
  if (!has_units_) return;
  gather([&](size_t output, size_t first, size_t count, Magnitudes& part) {
    part.sum[0] = kernels::sum_magnitudes(all_.gradients + first, count,
                                          summing_scale(magnitudes_[output].largest[0]));
  });
}

// Brings each output's gradients to the size of the largest output's, so that no target is drowned
// out for its unit.
std::vector<double> VectorLeaves::gradient_factors() const {
  std::vector<double> factors(all_.outputs, 1);
  if (!has_units_) return factors;
  for (size_t output = 0; output < all_.outputs; ++output) {
    const Magnitudes& of = magnitudes_[output];
    factors[output] = static_cast<double>(of.sum[0]) / summing_scale(of.largest[0]);
  }
  const double largest = std::ranges::max(factors);
  for (double& factor : factors) factor = factor > 0 ? std::min(largest / factor, 1e30) : 0;
  return factors;
}

void VectorLeaves::draw_sketch(size_t round) {
  measure();
  const std::vector<double> direction =
      random_direction(Random(settings_.seed, Purpose::kSketch, round), all_.outputs);
  const std::vector<double> evening = gradient_factors();
  std::vector<float> of_gradients;
  std::vector<float> of_hessians;
  for (size_t output = 0; output < all_.outputs; ++output) {
    of_gradients.push_back(static_cast<float>(direction[output] * evening[output]));
    of_hessians.push_back(static_cast<float>(direction[output] * direction[output]));
  }
  for_each_slice(context_, all_.rows, kVectorTileRows, [&](Range rows, size_t) {
    project(all_.gradients, all_.rows, of_gradients, rows, gradients_.data());
    if (all_.hessians != nullptr)
      project(all_.hessians, all_.rows, of_hessians, rows, hessians_.data());
  });
}

// The finest scale at which neither a narrow cell nor the sum of all rows can overflow.
CellScale VectorLeaves::scale_of(size_t output) const {
  const Magnitudes& of = magnitudes_[output];
  const int row_bits = std::bit_width(workers_.all_rows(all_.rows));
  const int bits = std::min(kernels::kTotalBits - kNarrowRowBits, 62 - row_bits);
  const auto scale = [&](size_t index) {
    return std::ldexp(summing_scale(of.largest[index]), bits - 30);
  };
  return {of.has_hessians ? CellFormat::kFine : CellFormat::kCounted, scale(0),
          of.has_hessians ? scale(1) : 1};
}

void VectorLeaves::sum_part(size_t output, Range rows, kernels::BinSums sums, size_t bins) const {
  const CellScale scale = scale_of(output);
  Buffer<int64_t> narrow(2 * bins, 0);
  std::array<int64_t, 2 * kVectorTileRows> cells;
  const std::array<kernels::ColumnTarget<uint16_t>, 1> column{{{leaves_.data(), narrow.data()}}};
  kernels::widen(scale.format, narrow.data(), bins, sums, false);
  for (size_t done = 0; done < rows.size();) {
    const size_t count = std::min(kVectorTileRows, rows.size() - done);
    const size_t at = output * all_.rows + rows.begin + done;
    kernels::quantise(scale.format, all_.gradients + at,
                      all_.hessians != nullptr ? all_.hessians + at : nullptr, count,
                      scale.gradient, scale.hessian, cells.data());
    accumulate_columns(scale.format, column, {.first = rows.begin + done, .count = count},
                       cells.data());
    done += count;
    if (done % kNarrowRows == 0 || done == rows.size())
      kernels::widen(scale.format, narrow.data(), bins, sums, true);
  }
}

std::vector<Tree> VectorLeaves::fit(const BinnedView& view, const GrownTree& shape, double rate,
                                    double largest_step) {
  const size_t leaves = shape.tree.leaves.size();
  leaves_.reset(all_.rows);
  router_.find_leaves(context_, view, shape.binned, leaves_.data());
  // A sample that is drawn by gradient serves the search alone. Any other also limits the leaves'
  // rows, so for now those outside it lie in leaves of their own.
  const uint8_t* mask = settings_.samples_by_gradient() ? nullptr : all_.in_sample;
  const auto flip_unsampled = [&] {
    for (size_t row = 0; mask != nullptr && row < all_.rows; ++row)
      leaves_[row] ^= mask[row] != 0 ? 0 : std::bit_ceil(leaves);
  };
  flip_unsampled();
  const size_t bins = kernels::padded_bins(mask != nullptr ? 2 * std::bit_ceil(leaves) : leaves);
  const OutputParts cut(context_, all_);
  std::vector<WideSums> parts(cut.tasks);
  for_each_task(context_, cut.tasks, [&](size_t task, size_t) {
    sum_part(cut.output(task), cut.range(task), parts[task].reset(bins), bins);
  });
  flip_unsampled();
  std::vector<LeafSums> sums(all_.outputs * leaves);
  for (size_t task = 0; task < cut.tasks; ++task) {
    for (size_t leaf = 0; leaf < leaves; ++leaf)
      sums[cut.output(task) * leaves + leaf].merge(sums_at(parts[task].sums(), leaf));
  }
  workers_.merge(std::span(sums));

  std::vector<Tree> trees(all_.outputs, shape.tree);
  const double longest = settings_.max_delta_step.value_or(HUGE_VAL);
  for (size_t output = 0; output < all_.outputs; ++output) {
    Tree& tree = trees[output];
    tree.output = static_cast<uint32_t>(output);
    for (Node& node : tree.nodes) node.gain /= static_cast<double>(all_.outputs);
    const CellScale scale = scale_of(output);
    for (size_t leaf = 0; leaf < leaves; ++leaf) {
      const LeafSums& sum = sums[output * leaves + leaf];
      const double gradient = static_cast<double>(sum.gradient) / scale.gradient;
      const double hessian = static_cast<double>(sum.hessian) / scale.hessian;
      const double pull =
          std::clamp(gradient, -settings_.reg_alpha, *settings_.reg_alpha) - gradient;
      // The search held only the sketch to min_child_weight.
      const double curvature =
          std::max(hessian, *settings_.min_child_weight) + settings_.reg_lambda;
      const double step = sum.count == 0 ? 0 : std::clamp(pull / curvature, -longest, longest);
      tree.leaves[leaf] = {leaf_value(step * rate, largest_step), hessian, sum.count};
    }
  }
  return trees;
}

void VectorLeaves::add(std::span<const Tree> trees, double* scores) const {
  const OutputParts cut(context_, {leaves_.size(), trees.size()});
  for_each_task(context_, cut.tasks, [&](size_t task, size_t) {
    const Leaf* values = trees[cut.output(task)].leaves.data();
    const uint16_t* leaves = leaves_.data();
    double* __restrict plane = scores + cut.output(task) * cut.rows;
    const Range rows = cut.range(task);
    for (size_t row = rows.begin; row < rows.end; ++row) plane[row] += values[leaves[row]].value;
  });
}

void VectorLeaves::add_to_others(const BinnedView& view, const BinnedTree& shape,
                                 std::span<const Tree> trees, double* scores) {
  leaves_.reset(view.rows.size());
  router_.find_leaves(context_, view, shape, leaves_.data());
  add(trees, scores);
}

}  // namespace gradfold

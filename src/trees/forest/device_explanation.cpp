#include <algorithm>

#include "table/device_rows.h"
#include "trees/forest/predictor.h"
#include "trees/forest/shapley_kernel.h"
#include "trees/forest/shapley_plan.h"

namespace gradfold {
namespace {

// The host would spend longer on larger tables than the device would save.
constexpr size_t kMostPlanBytes = size_t{2} << 30;
constexpr size_t kMostStackBytes = size_t{72} << 10;  // more would leave room for too few groups

// Every tree's steps, one after another.
struct ShapleySteps {
  void add(const EdgeWalk& walk, const Quadrature& rule, size_t first_cell,
           const std::function<WalkStep(size_t node)>& test_of) {
    std::vector<ShapleyStep> path;
    const auto climb_to = [&](size_t depth) {
      for (; path.size() > depth; path.pop_back())
        steps.emplace_back(path.back()).kind = ShapleyStep::kUp;
    };
    for (size_t index = 0; index < walk.edges.size(); ++index) {
      const kernels::ShapleyEdge& edge = walk.edges[index];
      climb_to(edge.depth - 1);
      steps.push_back({test_of(edge.node), edge.value, table.size() + index * walk.points,
                       static_cast<uint32_t>(first_cell + edge.column),
                       static_cast<uint8_t>(walk.points), static_cast<uint8_t>(edge.depth),
                       static_cast<uint8_t>(edge.earlier), edge.right,
                       edge.to_leaf ? ShapleyStep::kLeaf : ShapleyStep::kDown});
      if (!edge.to_leaf) path.push_back(steps.back());
    }
    climb_to(0);
    walk.tabulate(rule, table);
  }

  std::vector<ShapleyStep> steps;
  std::vector<kernels::ShapleyPoint> table;
};

}  // namespace

bool Predictor::explain_on(Device& device, const Context& context, const Forest& forest,
                           const std::vector<FieldReader>& readers, size_t rows,
                           const std::vector<uint32_t>& column_of, size_t width,
                           ResultPlace out) const {
  const ShapleyPlan plan(forest, column_of);
  DeviceJob job(device);
  const stream::Limits& limits = job.limits();
  const size_t lanes = std::min(ShapleyKernel::kLanes, limits.most_lanes);
  size_t stack_size = 0;
  size_t plan_bytes = tables_.bytes().size();
  for (const EdgeWalk& walk : plan.walks) {
    if (walk.depth > ShapleyStep::kMostDepth) return false;
    stack_size = std::max(stack_size, 2 * walk.points * (std::max<size_t>(walk.depth, 1) - 1));
    plan_bytes +=
        walk.edges.size() * (2 * sizeof(ShapleyStep) + walk.points * sizeof(kernels::ShapleyPoint));
  }
  const size_t cells = outputs_ * width;
  const auto local_bytes = [&](size_t doubles) {
    const size_t bytes = doubles * lanes * sizeof(double);
    return bytes <= std::min(kMostStackBytes, limits.local_bytes) ? bytes : 0;
  };
  const bool sums_locally = local_bytes(stack_size + cells) > 0;
  const size_t local = local_bytes(stack_size + (sums_locally ? cells : 0));
  const size_t spare = local > 0 ? 0 : stack_size * limits.groups * lanes;
  if (plan_bytes + spare * sizeof(double) >
      std::min({kMostPlanBytes, job.bytes_left() / 2, limits.largest_block}))
    return false;

  ShapleySteps all;
  for (size_t index = 0; index < forest.trees.size(); ++index) {
    const Tree& tree = forest.trees[index];
    const EdgeWalk& walk = plan.walks[index];
    all.add(walk, plan.rules.at(walk.points), tree.output * width, [&](size_t node) {
      WalkStep test = split_step(tables_, index, node, tree.nodes[node]);
      test.feature = used_.places[test.feature];
      return test;
    });
  }
  ShapleyKernel kernel{job.keep<ShapleyStep>(all.steps),
                       all.steps.size(),
                       job.keep<kernels::ShapleyPoint>(all.table),
                       job.keep(tables_.bytes()),
                       job.keep<double>(plan.means),
                       outputs_,
                       width,
                       stack_size,
                       job.allocate<double>(spare),
                       sums_locally};
  const RowSet every_row(rows);
  DeviceRows(context, job, readers, used_.features, every_row)
      .run({out.data, cells * sizeof(double), out.on_device},
           [&](const on_device::RowValues& values, void* results) {
             kernel.values = values;
             kernel.out = static_cast<double*>(results);
             const size_t groups = ceil_div(values.rows, lanes);
             job.launch_groups(kernel, spare > 0 ? std::min(groups, limits.groups) : groups, local,
                               lanes);
           });
  return true;
}

}  // namespace gradfold

#include "trees/forest/explain.h"

#include <algorithm>
#include <cmath>

#include "core/buffer.h"
#include "core/parallel.h"
#include "trees/forest/shapley_plan.h"

namespace gradfold {
namespace {

using kernels::kShapleyRows;
using kernels::ShapleyPoint;

constexpr size_t kExplainSliceRows = 8 * kShapleyRows;
constexpr size_t kPairSliceRows = 2 * kShapleyRows;  // a row has many more sums

bool goes_left(const Node& node, double value, bool categorical) {
  if (std::isnan(value)) return node.missing_left;
  if (!categorical) return value <= node.threshold;
  return std::binary_search(node.categories.begin(), node.categories.end(),
                            static_cast<uint32_t>(value));
}

// Writes 1 for each of a block's rows that goes left, and 0 for the others.
void mark_lefts(const Node& node, const double* values, bool categorical,
                double* __restrict lefts) {
  const double if_missing = node.missing_left ? 1 : 0;
  for (size_t row = 0; row < kShapleyRows && !categorical; ++row)
    lefts[row] = values[row] <= node.threshold ? 1 : values[row] > node.threshold ? 0 : if_missing;
  for (size_t row = 0; row < kShapleyRows && categorical; ++row)
    lefts[row] = goes_left(node, values[row], true) ? 1 : 0;
}

struct ForestWalk : ShapleyPlan {
  ForestWalk(const Forest& source, const std::vector<uint32_t>& column_of, size_t columns)
      : ShapleyPlan(source, column_of), forest(source), width(columns) {}

  void list_pairs() {
    for (size_t index = 0; index < walks.size(); ++index)
      walks[index].list_pairs(forest.trees[index].output, slots);
  }

  // Calls take(row, values, indices) for each row. Its SHAP values are (outputs, width), and its
  // interaction indices are by slot. Both have the stride kShapleyRows.
  template <class Take>
  void run(const Context& context, const std::vector<FieldReader>& readers, size_t rows,
           size_t slice_rows, const Take& take) const {
    const UsedFeatures used(forest, readers.size());
    const size_t first_slot = means.size() * width * kShapleyRows;
    const size_t block_sums = first_slot + slots.size() * kShapleyRows;
    for_each_slice(context, rows, slice_rows, [&](Range slice, size_t) {
      Buffer<double> values(used.features.size() * slice_rows, 0);
      used.read(readers, RowSet(rows), slice, values.data(), slice_rows);
      const size_t blocks = ceil_div(slice.size(), kShapleyRows);
      Buffer<double> all_sums(blocks * block_sums, 0);
      std::vector<ShapleyPoint> table;
      Buffer<double> lefts;
      Buffer<double> scratch;
      for (size_t index = 0; index < walks.size(); ++index) {
        const Tree& tree = forest.trees[index];
        const EdgeWalk& walk = walks[index];
        table.clear();
        walk.tabulate(rules.at(walk.points), table);
        lefts.reset(tree.nodes.size() * kShapleyRows);
        scratch.reset(kernels::shapley_scratch(walk.depth, walk.points));
        for (size_t block = 0; block < blocks; ++block) {
          for (size_t at = 0; at < tree.nodes.size(); ++at) {
            const Node& node = tree.nodes[at];
            mark_lefts(node, &values[used.places[node.feature] * slice_rows + block * kShapleyRows],
                       readers[node.feature].gives_codes(), &lefts[at * kShapleyRows]);
          }
          double* sums = &all_sums[block * block_sums];
          kernels::add_shapley(walk.edges, walk.pairs.data(), table.data(), walk.points,
                               lefts.data(), scratch.data(),
                               sums + tree.output * width * kShapleyRows, sums + first_slot);
        }
      }
      for (size_t row = 0; row < slice.size(); ++row) {
        const double* sums = &all_sums[row / kShapleyRows * block_sums + row % kShapleyRows];
        take(slice.begin + row, sums, slots.empty() ? nullptr : sums + first_slot);
      }
    });
  }

  const Forest& forest;
  size_t width;
  PairSlots slots;
};

}  // namespace

void explain_rows(const Context& context, const Forest& forest,
                  const std::vector<FieldReader>& readers, size_t rows,
                  const std::vector<uint32_t>& column_of, size_t width, double* out) {
  const ForestWalk walk(forest, column_of, width);
  const size_t cells = walk.means.size() * width;
  walk.run(context, readers, rows, kExplainSliceRows,
           [&](size_t row, const double* values, const double*) {
             double* result = out + row * cells;
             for (size_t cell = 0; cell < cells; ++cell) result[cell] = values[cell * kShapleyRows];
             for (size_t output = 0; output < walk.means.size(); ++output)
               result[(output + 1) * width - 1] = walk.means[output];
           });
}

void explain_pairs(const Context& context, const Forest& forest,
                   const std::vector<FieldReader>& readers, size_t rows,
                   const std::vector<uint32_t>& column_of, size_t width, double* out) {
  ForestWalk walk(forest, column_of, width);
  walk.list_pairs();
  const std::vector<PairSlots::value_type> slots(walk.slots.begin(), walk.slots.end());
  const size_t outputs = walk.means.size();
  const auto take = [&](size_t row, const double* values, const double* indices) {
    const auto cell = [&](size_t output, size_t first, size_t second) -> double& {
      return out[((row * outputs + output) * width + first) * width + second];
    };
    std::fill_n(&cell(0, 0, 0), outputs * width * width, 0.0);
    for (size_t output = 0; output < outputs; ++output) {
      for (size_t column = 0; column + 1 < width; ++column)
        cell(output, column, column) = values[(output * width + column) * kShapleyRows];
      cell(output, width - 1, width - 1) = walk.means[output];
    }
    for (const auto& [place, slot] : slots) {
      const auto [output, first, second] = place;
      const double half = indices[slot * kShapleyRows] / 2;
      cell(output, first, second) = cell(output, second, first) = half;
      cell(output, first, first) -= half;
      cell(output, second, second) -= half;
    }
  };
  walk.run(context, readers, rows, kPairSliceRows, take);
}

std::vector<const Tree*> distinct_trees(const Forest& forest) {
  std::vector<const Tree*> trees;
  for (const Tree& tree : forest.trees) {
    if (!continues_earlier_tree(tree)) trees.push_back(&tree);
  }
  return trees;
}

void find_leaves(const Context& context, const Forest& forest,
                 const std::vector<FieldReader>& readers, size_t rows, int32_t* out) {
  const UsedFeatures used(forest, readers.size());
  const std::vector<const Tree*> trees = distinct_trees(forest);
  for_each_slice(context, rows, kExplainSliceRows, [&](Range slice, size_t) {
    Buffer<double> values(used.features.size() * kExplainSliceRows);
    used.read(readers, RowSet(rows), slice, values.data(), kExplainSliceRows);
    for (size_t index = 0; index < trees.size(); ++index) {
      const Tree& tree = *trees[index];
      for (size_t row = 0; row < slice.size(); ++row) {
        int32_t at = tree.root();
        while (at >= 0) {
          const Node& node = tree.nodes[at];
          const double value = values[used.places[node.feature] * kExplainSliceRows + row];
          at = goes_left(node, value, readers[node.feature].gives_codes()) ? node.left : node.right;
        }
        out[(slice.begin + row) * trees.size() + index] =
            tree.leaf_numbers.empty() ? ~at : tree.leaf_numbers[~at];
      }
    }
  });
}

}  // namespace gradfold

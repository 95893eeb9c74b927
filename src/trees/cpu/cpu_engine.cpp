#include "trees/cpu/cpu_engine.h"

#include <algorithm>
#include <cmath>

#include "trees/cpu/dispersion.h"
#include "trees/growth/node_features.h"

namespace gradfold {
namespace {

// At or below this rate, scattered reads of a sample cost more than copying it together.
constexpr double kCompactRate = 0.31;
constexpr size_t kGatherSliceRows = 8192;
constexpr int kEagerThreads = 8;

std::vector<size_t> dense_among(const BinnedTable& table, std::vector<size_t> features) {
  std::erase_if(features, [&](size_t feature) { return table.sparse(feature) != nullptr; });
  return features;
}

// Each node pays to unbundle every code, and must have enough rows to gain from that.
size_t affordable_codes(const EngineInputs& in) {
  constexpr double kRowsPerCode = 4;
  const auto leaves = static_cast<double>(in.settings.num_leaves);
  // The rows that a tree's histograms take, over their number.
  const double node_rows = static_cast<double>(in.arrays.rows) * in.settings.sampled_fraction() *
                           (1 + std::log2(leaves) / 3) / leaves;
  return static_cast<size_t>(node_rows * in.settings.colsample_bytree / kRowsPerCode);
}

}  // namespace

CpuEngine::CpuEngine(const EngineInputs& inputs, const CpuEngine* twin)
    : in_(inputs),
      facts_(with_gain_factors(in_.facts, in_.settings)),
      // The workers of a cluster must agree on the waves, whatever their threads.
      grower_(*this, in_.settings, in_.features.bins,
              in_.context.threads() >= kEagerThreads && in_.targets.workers.is_alone()),
      dense_(in_.context, facts_, !in_.targets.workers.is_alone()),
      searches_(inputs.context.threads()) {
  const std::vector<size_t> dense = dense_among(in_.features.table, in_.features.splittable);
  if (dense.size() < in_.features.splittable.size())
    sparse_.emplace(in_.context, in_.features.table, facts_, in_.settings.min_child_samples);
  const bool may_copy = in_.settings.histogram_layout != BinLayout::kColumns && in_.arrays.rows > 0;
  compact_ = may_copy && in_.settings.sampled_fraction() <= kCompactRate &&
             !in_.features.table.has_sparse();
  bundles_ = twin != nullptr
                 ? twin->bundles_
                 : std::make_shared<std::vector<Bundle>>(
                       may_copy && !compact_ ? find_bundles(in_.context, in_.features.table, dense,
                                                            affordable_codes(in_))
                                             : std::vector<Bundle>());
}

void CpuEngine::sample_changed() {
  if (!compact_) return;
  partition_.reset(in_.context, in_.view, in_.arrays.in_sample);
  sample_rows_.resize(partition_.count(0));
  partition_.list(0, {0, sample_rows_.size()}, sample_rows_.data());
  sample_table_.copy_rows(in_.context, in_.features.table, sample_rows_);
  sample_view_ = BinnedView(sample_table_);
  if (!in_.view.is_whole()) {
    for (uint32_t& row : sample_rows_) row = in_.view.positions[row];
  }
  arranged_.reset();
}

void CpuEngine::compute_gradients() {
  const RowArrays& arrays = in_.arrays;
  in_.objective.gradients(in_.context, in_.targets,
                          {arrays.scores, arrays.gradients, arrays.hessians});
}

void CpuEngine::make_cells(const TreePlan& plan) {
  const RowArrays& arrays = in_.arrays;
  const float* gradients = arrays.gradients + plan.output * arrays.rows;
  const float* hessians =
      arrays.hessians != nullptr ? arrays.hessians + plan.output * arrays.rows : nullptr;
  const auto quantise = [&](RowCells& cells, size_t rows) {
    cells.quantise(in_.context, {gradients, rows}, hessians, Precision::kFastest,
                   in_.targets.workers, plan.weighed_rows);
  };
  // Rows whose derivatives are 0 add nothing to the scale, so they need not be read.
  if (compact_ && plan.weighed_rows > 0) {
    const size_t rows = sample_rows_.size();
    sampled_.reset_roomily(2 * rows);
    for_each_slice(in_.context, rows, kGatherSliceRows, [&](Range slice, size_t) {
      for (size_t i = slice.begin; i < slice.end; ++i) {
        sampled_[i] = gradients[sample_rows_[i]];
        sampled_[rows + i] = hessians[sample_rows_[i]];
      }
    });
    gradients = sampled_.data();
    hessians = gradients + rows;
    return quantise(placed_cells_, rows);
  }
  quantise(cells_, arrays.rows);
  if (compact_) {
    placed_cells_.copy_rows(in_.context, cells_, sample_rows_);
  } else if (!in_.view.is_whole()) {
    placed_cells_.spread_rows(in_.context, cells_, in_.view.rows.list(), mask(),
                              in_.features.table.rows());
  }
}

CellScale CpuEngine::start_tree(const TreePlan& plan) {
  const std::vector<size_t>& features = plan.features;
  make_cells(plan);
  dense_.start_tree(features, source_cells().scale().format);
  if (arranged_ != features) {
    arranged_ = features;
    layout_.arrange(in_.context, *source().table, dense_among(in_.features.table, features),
                    *bundles_, in_.settings.histogram_layout);
    in_tree_.assign(in_.features.table.features(), 0);
    for (const size_t feature : features) in_tree_[feature] = 1;
  }
  partition_.reset(in_.context, source(), mask());
  return source_cells().scale();
}

double CpuEngine::dispersion(const TreePlan& plan) {
  return gradfold::dispersion(in_.context, in_.arrays, plan.output, in_.targets.workers);
}

void CpuEngine::release(size_t node) {
  dense_.release(node);
  if (sparse_) sparse_->release(node);
}

void CpuEngine::expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
                       const SearchRules& rules) {
  // Splits on one feature then find its column in cache.
  std::vector<Routing> sorted(routings.begin(), routings.end());
  std::sort(sorted.begin(), sorted.end(),
            [](const Routing& a, const Routing& b) { return a.feature < b.feature; });
  if (!sorted.empty()) partition_.split(in_.context, sorted);
  if (pairs.empty()) return;

  // In a view of part of a table, the rows that are left out have cells of 0 and need no mask.
  const uint8_t* in_sample = in_.view.is_whole() ? mask() : nullptr;
  const bool is_most = 4 * partition_.count(0) >= 3 * source().table->rows();
  for (SplitSearch& search : searches_) search.reset(pairs.size());
  if (!layout_.slots().empty()) {
    dense_.search({layout_, source_cells(), partition_, is_most && in_sample == nullptr}, pairs,
                  rules, searches_);
  } else if (pairs.front().sibling == nullptr) {
    pairs.front().built->sums = compact_ ? placed_cells_.total(sample_rows_.size(), nullptr)
                                         : cells_.total(in_.arrays.rows, mask());
  }
  if (sparse_)
    sparse_->search({source_cells(), partition_, in_sample, in_tree_, rules}, pairs, searches_);
  for (SplitSearch& search : searches_) search.settle(pairs);
  dense_.agree(pairs);
}

void CpuEngine::add_tree(const BinnedTree& tree, size_t output, bool just_grown) {
  double* scores = in_.arrays.scores + output * in_.arrays.rows;
  // The partition already knows the leaves of the rows that grew the tree.
  const bool known = just_grown && !compact_;
  const size_t others = known ? in_.arrays.rows - partition_.count(0) : in_.arrays.rows;
  if (!known || (others > 0 && TreeRouter::sweeps(in_.view, tree, others)))
    return router_.add_tree(in_.context, in_.view, tree, scores);
  partition_.add_values(in_.context, tree.leaves, scores);
  if (others > 0) partition_.add_tree(in_.context, in_.view, tree, scores, mask());
}

}  // namespace gradfold

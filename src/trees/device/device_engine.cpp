#include "trees/device/device_engine.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "loss/device_kernels.h"
#include "trees/growth/node_features.h"

namespace gradfold {
namespace {

using namespace on_device;
using enum RowPages::Access;

constexpr size_t kFree = SIZE_MAX;
constexpr size_t kMostQueries = 256;
constexpr size_t kMostLocalBytes = size_t{48} << 10;  // more would leave room for too few groups
constexpr size_t kCellBytes = 2 * sizeof(int64_t);

// Into how many parts a page's rows are cut for histograms. Each part pays for its own bins.
size_t parts_of(size_t rows) { return std::min<size_t>(rows / 8192, 1024); }

}  // namespace

DeviceTable::DeviceTable(std::vector<FeatureFacts> features, size_t rows)
    : facts(std::move(features)) {
  for (const FeatureFacts& feature : facts) {
    places.push_back({static_cast<uint32_t>(stride), feature.bins > 256});
    stride += places.back().wide ? 2 : 1;
  }
  bins.resize(rows * stride);
}

DeviceEngine::DeviceEngine(Device& device, DeviceTable table, RowArrays arrays, DeviceLoss loss,
                           const TreeSettings& settings, const std::vector<FeatureBins>& bins)
    : grower_(*this, settings, bins, true),
      table_(std::move(table)),
      arrays_(arrays),
      loss_(std::move(loss)),
      max_cat_threshold_(settings.max_cat_threshold),
      job_(device),
      pages_(job_, arrays.rows),
      local_bins_(std::min(job_.limits().local_bytes, kMostLocalBytes) / kCellBytes) {
  table_.facts = with_gain_factors(std::move(table_.facts), settings);
  const auto add = [&](const auto* host, size_t planes) {
    return pages_.add(host, host != nullptr ? sizeof *host : 0, planes);
  };
  bins_ = pages_.add(table_.bins.data(), table_.stride);
  targets_ = add(loss_.targets, loss_.columns);
  weights_ = add(loss_.weights, 1);
  scores_ = add(arrays.scores, arrays.outputs);
  gradients_ = add(arrays.gradients, arrays.outputs);
  hessians_ = add(arrays.hessians, arrays.outputs);
  sample_ = add(arrays.in_sample, 1);
  node_ = pages_.add(nullptr, sizeof(uint32_t));
  allocate(std::min(*settings.num_leaves, arrays.rows));
  pages_.place(sizeof(uint32_t));
  device_.list = job_.allocate<uint32_t>(pages_.page_rows());
}

void DeviceEngine::arrange(const std::vector<size_t>& features) {
  slots_.clear();
  sections_.clear();
  histogram_bins_ = ranked_width_ = picked_width_ = 0;
  for (const size_t feature : features) {
    const FeatureFacts facts = table_.facts[feature];
    if (sections_.empty() || sections_.back().bins + facts.bins > local_bins_)
      sections_.push_back({static_cast<uint32_t>(slots_.size()), 0, 0});
    ++sections_.back().slots;
    sections_.back().bins += facts.bins;
    slots_.push_back({facts, table_.places[feature], static_cast<uint32_t>(histogram_bins_),
                      static_cast<uint32_t>(ranked_width_), static_cast<uint32_t>(picked_width_)});
    histogram_bins_ += facts.bins;
    if (!facts.categorical) continue;
    ranked_width_ += facts.bins;
    picked_width_ += std::min<size_t>(facts.bins, max_cat_threshold_);
  }
}

// Allocates all device memory but that of the rows. Histograms get up to a quarter of the memory.
void DeviceEngine::allocate(size_t most_leaves) {
  std::vector<size_t> all(table_.facts.size());
  std::iota(all.begin(), all.end(), 0);
  arrange(all);
  size_t widest_table = 0;
  for (const FeatureFacts& facts : table_.facts)
    widest_table = std::max<size_t>(widest_table, facts.categorical ? facts.bins : 0);
  const size_t each = histogram_bins_ * sizeof(kernels::Sums) + all.size() * sizeof(Candidate) +
                      ranked_width_ * sizeof(RankedCategory);
  const size_t room = std::min(job_.bytes_left() / 4, job_.limits().largest_block);
  holders_.resize(std::clamp<size_t>(room / each, 2, 2 * most_leaves));
  most_queries_ = std::min(holders_.size(), kMostQueries);
  device_.pool.words = job_.allocate<int64_t>(3 * histogram_bins_ * holders_.size());
  device_.slots = job_.allocate<Slot>(all.size());
  device_.sections = job_.allocate<Section>(all.size());
  device_.forks = job_.allocate<Fork>(most_nodes(most_leaves));
  device_.tables = job_.allocate<uint8_t>(most_leaves * widest_table);
  device_.parts = job_.allocate<HistogramPart>(most_queries_ + parts_of(arrays_.rows));
  device_.queries = job_.allocate<Query>(most_queries_);
  device_.allowed = job_.allocate<uint8_t>(most_queries_ * all.size());
  device_.candidates = job_.allocate<Candidate>(most_queries_ * all.size());
  device_.ranked = job_.allocate<RankedCategory>(most_queries_ * ranked_width_);
  device_.picked = job_.allocate<uint16_t>(most_queries_ * picked_width_);
  device_.answers = job_.allocate<Answer>(most_queries_);
  device_.totals = job_.allocate<int64_t>(2);
  device_.counts = job_.allocate<uint32_t>(2 * most_queries_);
}

void DeviceEngine::gradients_changed() {
  pages_.host_changed(gradients_);
  pages_.host_changed(hessians_);
}

void DeviceEngine::compute_gradients() {
  const auto pass = [&](PointLoss loss, size_t output, size_t classes) {
    const size_t planes = std::max<size_t>(classes, 1);
    pages_.pass({{scores_, kRead, output, planes},
                 {targets_, kRead, std::min(output, loss_.columns - 1)},
                 {weights_},
                 {gradients_, kWrite, output, planes},
                 {hessians_, kWrite, output, planes}},
                [&](RowPages::Page page) {
                  job_.launch(GradientKernel{loss, classes, page.rows, page.at<double>(0),
                                             page.at<double>(1), page.at<double>(2),
                                             page.at<float>(3), page.at<float>(4)},
                              page.rows);
                });
  };
  if (loss_.losses.empty()) pass({}, 0, arrays_.outputs);
  for (size_t output = 0; output < loss_.losses.size(); ++output)
    pass(loss_.losses[output], output, 0);
}

CellScale DeviceEngine::start_tree(const TreePlan& plan) {
  const size_t output = output_ = plan.output;
  nodes_ = 1;
  std::fill(holders_.begin(), holders_.end(), kFree);
  // The root's sums need a slot.
  arrange(plan.features.empty() ? std::vector<size_t>{0} : plan.features);
  device_.pool.bins = histogram_bins_;
  job_.write(device_.slots, slots_.data(), slots_.size());
  job_.write(device_.sections, sections_.data(), sections_.size());

  const auto measure = [&](std::array<int64_t, 2> totals, double gradient, double hessian) {
    job_.write(device_.totals, totals.data(), 2);
    pages_.pass({{gradients_, kRead, output}, {hessians_, kRead, output}},
                [&](RowPages::Page page) {
                  job_.launch(MagnitudeKernel{page.rows,
                                              {page.at<float>(0), page.at<float>(1)},
                                              {gradient, hessian},
                                              device_.totals},
                              page.rows, MagnitudeKernel::kLocalBytes * job_.limits().lanes);
                });
    job_.read(totals.data(), device_.totals, 2);
    return totals;
  };
  Magnitudes magnitudes;
  const std::array<int64_t, 2> complements = measure({~0, ~0}, 0, 0);
  for (size_t i = 0; i < 2; ++i)
    magnitudes.largest[i] = std::bit_cast<float>(static_cast<int32_t>(~complements[i]));
  magnitudes.sum =
      measure({0, 0}, summing_scale(magnitudes.largest[0]), summing_scale(magnitudes.largest[1]));
  return scale_ = choose_scale(plan.weighed_rows > 0 ? plan.weighed_rows : arrays_.rows, magnitudes,
                               arrays_.hessians == nullptr);
}

void DeviceEngine::release(size_t node) {
  std::replace(holders_.begin(), holders_.end(), node, kFree);
}

void DeviceEngine::write_forks(std::span<const Routing> routings, std::vector<Fork>& forks) {
  std::vector<uint8_t> tables;
  for (const Routing& routing : routings) {
    Fork& fork = forks[routing.parent];
    fork = {0, table_.places[routing.feature], routing.rule, static_cast<uint32_t>(routing.left)};
    if (const uint8_t* table = routing.rule.goes_right) {
      fork.rule.goes_right = device_.tables + tables.size();
      tables.insert(tables.end(), table, table + table_.facts[routing.feature].bins);
    }
  }
  job_.write(device_.tables, tables.data(), tables.size());
  job_.write(device_.forks, forks.data(), forks.size());
}

DeviceEngine::Round DeviceEngine::claim_histograms(std::span<const SearchPair> pairs) {
  const auto held_by = [&](size_t node) {
    return static_cast<uint32_t>(std::find(holders_.begin(), holders_.end(), node) -
                                 holders_.begin());
  };
  std::vector<bool> claimed(holders_.size() + 1);
  for (const SearchPair& pair : pairs) {
    if (pair.sibling == nullptr) continue;
    const uint32_t inherited = held_by(pair.parent);
    claimed[inherited] = true;
    if (inherited < holders_.size()) holders_[inherited] = pair.sibling->node;
  }
  Round round;
  const auto add = [&](NodeSearch* node, uint32_t histogram, uint32_t less) {
    round.nodes.push_back(node);
    round.queries.push_back({node->limits, histogram, less});
  };
  const auto add_built = [&](NodeSearch* node) {
    uint32_t histogram = held_by(kFree);
    if (histogram == holders_.size())
      histogram =
          static_cast<uint32_t>(std::find(claimed.begin(), claimed.end(), false) - claimed.begin());
    claimed[histogram] = true;
    holders_[histogram] = node->node;
    add(node, histogram, kNothing);
    return histogram;
  };
  for (const SearchPair& pair : pairs) {
    const uint32_t built = add_built(pair.built);
    if (pair.sibling == nullptr) continue;
    if (const uint32_t inherited = held_by(pair.sibling->node); inherited < holders_.size()) {
      add(pair.sibling, inherited, built);
    } else {
      add_built(pair.sibling);
    }
  }
  return round;
}

void DeviceEngine::build(std::span<const Routing> routings, const Round& round) {
  const bool restart = round.nodes.front()->node == 0;
  std::vector<Fork> forks(nodes_);
  std::vector<HistogramPart> parts;
  uint32_t jobs = 0;
  for (size_t index = 0; index < round.nodes.size(); ++index) {
    const Query& query = round.queries[index];
    if (query.less != kNothing) continue;
    const NodeSearch& node = *round.nodes[index];
    const size_t rows = restart ? arrays_.rows : static_cast<size_t>(node.sums.count);
    const auto count =
        static_cast<uint32_t>(1 + rows * parts_of(pages_.page_rows()) / arrays_.rows);
    for (uint32_t part = 0; part < count; ++part)
      parts.push_back({jobs, query.histogram, part, count});
    forks[node.node].job = jobs++;
    job_.clear(device_.pool[query.histogram].gradient, 3 * histogram_bins_);
  }
  write_forks(routings, forks);
  job_.write(device_.parts, parts.data(), parts.size());
  pages_.pass({{bins_},
               {node_, restart ? kWrite : kUpdate},
               {sample_},
               {gradients_, kRead, output_},
               {hessians_, kRead, output_}},
              [&](RowPages::Page page) {
                const Partition partition{
                    page.rows,     table_.stride, page.at<uint8_t>(0), page.at<uint32_t>(1),
                    device_.forks, jobs,          device_.counts,      device_.list};
                job_.clear(device_.counts, size_t{2} * jobs);
                job_.launch(RouteKernel{partition, restart, page.at<uint8_t>(2)}, page.rows,
                            jobs * sizeof(uint32_t));
                job_.launch(ListKernel{partition}, page.rows, jobs * sizeof(uint32_t));
                job_.launch_groups(HistogramKernel{partition, page.at<float>(3), page.at<float>(4),
                                                   scale_.gradient, scale_.hessian, device_.slots,
                                                   device_.sections, sections_.size(), local_bins_,
                                                   device_.parts, device_.pool},
                                   parts.size() * sections_.size(),
                                   std::min(local_bins_, histogram_bins_) * kCellBytes);
              });
}

void DeviceEngine::search(const Round& round, const SearchRules& rules) {
  const size_t count = round.nodes.size();
  job_.write(device_.queries, round.queries.data(), count);
  const bool masked = !round.nodes.front()->allowed.empty();
  if (masked) {
    std::vector<uint8_t> allowed;
    for (const NodeSearch* node : round.nodes) {
      for (const Slot& slot : slots_) allowed.push_back(node->allowed[slot.facts.feature]);
    }
    job_.write(device_.allowed, allowed.data(), allowed.size());
  }
  const Search shared{device_.queries, count,        device_.slots,
                      slots_.size(),   device_.pool, device_.candidates,
                      device_.picked,  picked_width_};
  for (const bool subtracting : {false, true}) {
    job_.launch(SearchKernel{shared, subtracting, rules, masked ? device_.allowed : nullptr,
                             device_.ranked, ranked_width_},
                count * slots_.size());
  }
  job_.launch(PickKernel{shared, device_.answers}, count);
  std::vector<Answer> answers(count);
  job_.read(answers.data(), device_.answers, count);
  for (size_t index = 0; index < count; ++index) {
    NodeSearch& node = *round.nodes[index];
    node.sums = answers[index].total;
    node.split = {answers[index].best, std::vector<uint16_t>(answers[index].best.picked)};
    job_.read(node.split.left_bins.data(), device_.picked + index * picked_width_,
              node.split.picked);
  }
}

void DeviceEngine::expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
                          const SearchRules& rules) {
  for (const Routing& routing : routings) nodes_ = std::max(nodes_, routing.left + 2);
  // With nothing to search the children are leaves, and add_tree finds their rows by itself.
  while (!pairs.empty()) {
    const size_t count = std::min(pairs.size(), most_queries_ / 2);
    const Round round = claim_histograms(pairs.first(count));
    build(std::exchange(routings, {}), round);
    search(round, rules);
    pairs = pairs.subspan(count);
  }
}

void DeviceEngine::add_tree(const BinnedTree& tree, size_t output, bool /*just_grown*/) {
  std::vector<Fork> forks;
  for (const NodeValue& leaf : tree.leaves) {
    forks.resize(std::max(forks.size(), leaf.node + 1));
    forks[leaf.node].value = leaf.value;
  }
  write_forks(tree.routings, forks);
  pages_.pass({{bins_}, {scores_, kUpdate, output}}, [&](RowPages::Page page) {
    job_.launch(AddTreeKernel{page.rows, table_.stride, page.at<uint8_t>(0), device_.forks,
                              page.at<double>(1)},
                page.rows);
  });
}

}  // namespace gradfold

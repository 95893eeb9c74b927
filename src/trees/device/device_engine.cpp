#include "trees/device/device_engine.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/parallel.h"
#include "loss/device_kernels.h"
#include "trees/growth/node_features.h"

namespace gradfold {
namespace {

using namespace on_device;
using enum RowPages::Access;

constexpr size_t kMostQueries = 2048;
// A part pays to clear and to flush its local histogram, which is worth about this many rows.
constexpr size_t kFewestHistogramRows = 2048;

// How many parts a wave's rows are cut into at most, besides one for each node. Each group of the
// histograms takes a whole compute unit.
size_t partition_parts(const stream::Limits& limits) { return 2 * limits.groups; }
size_t histogram_parts(const stream::Limits& limits) { return ceil_div(limits.groups, 2); }

}  // namespace

DeviceEngine::DeviceEngine(Device& device, DeviceTable table, RowArrays arrays, DeviceLoss loss,
                           const TreeSettings& settings, const std::vector<FeatureBins>& bins)
    : grower_(*this, settings, bins, true),
      table_(std::move(table)),
      arrays_(arrays),
      loss_(std::move(loss)),
      max_cat_threshold_(settings.max_cat_threshold),
      // A prepared split also leaves a row on each side.
      most_nodes_(std::min(most_nodes(settings.num_leaves), 2 * arrays.rows + 1)),
      job_(device, table_.resident != nullptr ? arrays.rows * table_.layout.bytes() : 0),
      pages_(job_, arrays.rows) {
  table_.facts = with_gain_factors(std::move(table_.facts), settings);
  allocate(std::min(*settings.num_leaves, arrays.rows));
  place_rows();
}

// Allocates all device memory but that of the rows. Histograms get up to a quarter of the memory.
void DeviceEngine::allocate(size_t most_leaves) {
  std::vector<size_t> all(table_.facts.size());
  std::iota(all.begin(), all.end(), 0);
  const TreeLayout widest(table_.facts, all, max_cat_threshold_);
  size_t table_bytes = 0;
  for (const FeatureFacts& facts : table_.facts)
    table_bytes = std::max<size_t>(table_bytes, facts.categorical ? facts.bins : 0);
  const size_t each = widest.bins * sizeof(kernels::Sums) + all.size() * sizeof(Candidate) +
                      widest.ranked_width * sizeof(RankedCategory);
  const size_t room = std::min(job_.bytes_left() / 4, job_.limits().largest_block);
  cache_ = {std::clamp<size_t>(room / each, 2, 2 * most_leaves), most_nodes_};
  const size_t queries = most_queries_ = std::min(cache_.size(), kMostQueries);
  device_.pool.words = job_.allocate<int64_t>(3 * widest.bins * cache_.size());
  device_.candidates = job_.allocate<Candidate>(queries * all.size());
  device_.ranked = job_.allocate<RankedCategory>(queries * widest.ranked_width);
  device_.picked = job_.allocate<uint16_t>(queries * widest.picked_width);
  device_.answers = job_.allocate<char>(queries * widest.answer_bytes());
  device_.totals = job_.allocate<DerivativeTotals>(1);

  const size_t splits = Message::room_for<RowSplit>(partition_parts(job_.limits()) + queries / 2);
  of_tree_.emplace(job_, Message::room_for<Slot>(all.size()) +
                             Message::room_for<Panel>(table_.layout.words) + splits);
  const size_t of_wave =
      splits + Message::room_for<HistogramPart>(histogram_parts(job_.limits()) + queries) +
      Message::room_for<Query>(queries) + 2 * Message::room_for<uint32_t>(queries) +
      Message::room_for<uint8_t>(queries * all.size());
  const size_t of_added =
      Message::room_for<Fork>(2 * most_leaves) + Message::room_for<double>(2 * most_leaves);
  of_step_.emplace(
      job_, std::max(of_wave, of_added) + Message::room_for<uint8_t>(most_leaves * table_bytes));
}

void DeviceEngine::place_rows() {
  const bool derives = loss_.targets != nullptr;
  const auto add = [&](const auto* host, size_t planes, bool is_shared = true) {
    return pages_.add(is_shared ? host : nullptr, host != nullptr ? sizeof *host : 0, planes);
  };
  const size_t stride = table_.layout.bytes();
  bins_ = table_.resident != nullptr ? pages_.add_resident(table_.resident, stride)
                                     : pages_.add(table_.bins.data(), stride);
  targets_ = add(loss_.targets, loss_.columns);
  weights_ = add(loss_.weights, 1);
  scores_ = add(arrays_.scores, arrays_.outputs);
  gradients_ = add(arrays_.gradients, arrays_.outputs, !derives);
  hessians_ = add(arrays_.hessians, arrays_.outputs, !derives);
  sample_ = add(arrays_.in_sample, 1);
  cells_ = pages_.add(nullptr, sizeof(int64_t), arrays_.hessians != nullptr ? 2 : 1);
  lists_ = pages_.add(nullptr, sizeof(uint32_t), 2);
  extents_ = pages_.add_for_each_page(most_nodes_ * sizeof(Extent));
  pages_.place();
  for (const size_t array : {gradients_, hessians_, sample_}) pages_.pin(array);
  if (!derives) pages_.pin(scores_);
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

CellScale DeviceEngine::measure(const TreePlan& plan) {
  totals_ = {};
  job_.post(device_.totals, &totals_, 1);
  const stream::Limits& limits = job_.limits();
  for (const bool is_summing : {false, true}) {
    pages_.pass({{gradients_, kRead, plan.output}, {hessians_, kRead, plan.output}, {sample_}},
                [&](RowPages::Page page) {
                  job_.launch_groups(
                      MagnitudeKernel{page.rows, page.at<float>(0), page.at<float>(1),
                                      page.at<uint8_t>(2), is_summing, device_.totals},
                      stream::detail::groups_for(page.rows, limits.lanes, limits.groups),
                      limits.lanes * sizeof(MagnitudeKernel::Partial));
                });
  }
  job_.read(&totals_, device_.totals, 1);
  return choose_scale(
      plan.weighed_rows > 0 ? plan.weighed_rows : arrays_.rows,
      {{totals_.largest(0), totals_.largest(1)}, {totals_.sums[0], totals_.sums[1]}},
      arrays_.hessians == nullptr);
}

double DeviceEngine::dispersion(const TreePlan& /*plan*/) {
  return DispersionScales(totals_.largest(0), totals_.largest(1))
      .dispersion(totals_.for_dispersion[0], totals_.for_dispersion[1]);
}

// Calls add(part) for parts of about `part_rows` of the node's `rows`.
template <class Add>
void DeviceEngine::cut_into_parts(size_t node, size_t rows, size_t part_rows,
                                  const Add& add) const {
  const auto parts = static_cast<uint32_t>(std::max<size_t>(ceil_div(rows, part_rows), 1));
  for (uint32_t part = 0; part < parts; ++part)
    add(NodePart{static_cast<uint32_t>(node), part, parts, list_of_[node]});
}

// The page's first three arrays must be the bins, the lists and the extents.
NodeRows DeviceEngine::node_rows(RowPages::Page page) const {
  return {page.rows, table_.layout.bytes(), page.at<uint8_t>(0), page.at<uint32_t>(1),
          page.at<Extent>(2)};
}

CellScale DeviceEngine::start_tree(const TreePlan& plan) {
  scale_ = measure(plan);
  cache_.clear();
  // The root's sums need a slot.
  layout_.emplace(table_.facts, plan.features.empty() ? std::vector<size_t>{0} : plan.features,
                  max_cat_threshold_);
  const std::vector<Panel> panels =
      layout_->panels(table_.layout, scale_.format, job_.limits().local_bytes);
  panel_count_ = panels.size();
  panel_bytes_ = 0;
  for (const Panel& panel : panels)
    panel_bytes_ = std::max(panel_bytes_, local_bytes_of(panel, scale_.format));
  device_.pool.bins = layout_->bins;
  device_.slots = of_tree_->add(layout_->slots);
  device_.panels = of_tree_->add(panels);
  list_root(plan.output);
  return scale_;
}

// Makes the rows' cells, and lists the sample if there is one.
void DeviceEngine::list_root(size_t output) {
  const stream::Limits& limits = job_.limits();
  list_of_.assign(most_nodes_, List::kAllRows);
  std::vector<RowSplit> splits;
  if (arrays_.in_sample != nullptr) {
    cut_into_parts(0, pages_.page_rows(),
                   std::max(ceil_div(pages_.page_rows(), partition_parts(limits)),
                            limits.lanes * PartitionKernel::kItemRows),
                   [&](NodePart part) {
                     splits.push_back({part, {}});
                   });
    list_of_[0] = List::kFirst;
  }
  const RowSplit* sent = of_tree_->add(splits);
  of_tree_->send();
  pages_.pass({{sample_},
               {lists_, kWrite, 0, splits.empty() ? 0U : 1U},
               {extents_, kWrite},
               {gradients_, kRead, output},
               {hessians_, kRead, output},
               {cells_, kWrite, 0, kernels::cell_words(scale_.format)}},
              [&](RowPages::Page page) {
                job_.clear(page.at<Extent>(2), most_nodes_);
                job_.launch(QuantiseKernel{page.rows, page.at<float>(3), page.at<float>(4), scale_,
                                           page.at<int64_t>(5)},
                            page.rows);
                job_.launch_groups(PartitionKernel{{page.rows, 0, nullptr, page.at<uint32_t>(1),
                                                    page.at<Extent>(2)},
                                                   sent,
                                                   nullptr,
                                                   page.at<uint8_t>(0)},
                                   splits.size(), PartitionKernel::local_bytes(limits.lanes));
              });
}

Fork DeviceEngine::fork_of(const Routing& routing, std::vector<uint8_t>& tables) const {
  const kernels::BinRule& rule = routing.rule;
  Fork fork{table_.layout.places[routing.feature], rule.last_left, rule.missing_left, kNothing,
            static_cast<uint32_t>(routing.left)};
  if (rule.goes_right != nullptr) {
    fork.table = static_cast<uint32_t>(tables.size());
    tables.insert(tables.end(), rule.goes_right,
                  rule.goes_right + table_.facts[routing.feature].bins);
  }
  return fork;
}

void DeviceEngine::expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
                          const SearchRules& rules) {
  // Children that are not searched are leaves, whose rows add_tree finds by itself.
  std::vector<Routing> of_pairs;
  auto next = routings.begin();
  for (const SearchPair& pair : pairs.first(routings.empty() ? 0 : pairs.size())) {
    next = std::ranges::find(next, routings.end(), pair.parent, &Routing::parent);
    of_pairs.push_back(*next);
  }
  for (size_t first = 0; first < pairs.size(); first += most_queries_ / 2) {
    const size_t count = std::min(pairs.size() - first, most_queries_ / 2);
    run_round(std::span(of_pairs).subspan(first, routings.empty() ? 0 : count),
              pairs.subspan(first, count), rules);
  }
}

// Splits each pair's parent by its routing, and then builds and searches the pairs.
void DeviceEngine::run_round(std::span<const Routing> routings, std::span<const SearchPair> pairs,
                             const SearchRules& rules) {
  const stream::Limits& limits = job_.limits();
  const size_t pages = ceil_div(arrays_.rows, pages_.page_rows());
  const auto rows_of = [&](const NodeSearch* node) {
    return (node->node == 0 ? arrays_.rows : static_cast<size_t>(node->sums.count)) / pages;
  };

  std::vector<RowSplit> splits;
  std::vector<uint8_t> tables;
  size_t split_rows = 0;
  for (const SearchPair& pair : pairs.first(routings.size()))
    split_rows += rows_of(pair.built) + rows_of(pair.sibling);
  for (size_t index = 0; index < routings.size(); ++index) {
    const Routing& routing = routings[index];
    const Fork fork = fork_of(routing, tables);
    cut_into_parts(routing.parent, rows_of(pairs[index].built) + rows_of(pairs[index].sibling),
                   std::max(ceil_div(split_rows, partition_parts(limits)),
                            limits.lanes * PartitionKernel::kItemRows),
                   [&](NodePart part) {
                     splits.push_back({part, fork});
                   });
    list_of_[routing.left] = list_of_[routing.left + 1] =
        list_of_[routing.parent] == List::kFirst ? List::kSecond : List::kFirst;
  }

  const Round round = cache_.claim(pairs);
  std::vector<uint32_t> built;
  std::vector<uint32_t> cleared;
  std::vector<uint8_t> allowed;
  size_t built_rows = 0;
  for (uint32_t place = 0; place < round.nodes.size(); ++place) {
    const NodeSearch* node = round.nodes[place];
    for (size_t slot = 0; !node->allowed.empty() && slot < layout_->slots.size(); ++slot)
      allowed.push_back(node->allowed[layout_->slots[slot].facts.feature]);
    if (round.queries[place].subtracts) continue;
    built.push_back(place);
    cleared.push_back(round.queries[place].histogram);
    built_rows += rows_of(node);
  }
  std::vector<HistogramPart> parts;
  const size_t part_rows =
      std::max(ceil_div(built_rows * panel_count_, histogram_parts(limits)), kFewestHistogramRows);
  for (const uint32_t place : built) {
    cut_into_parts(round.nodes[place]->node, rows_of(round.nodes[place]), part_rows,
                   [&](NodePart part) {
                     parts.push_back({part, round.queries[place].histogram});
                   });
  }

  Message& message = *of_step_;
  const ClearKernel clear{device_.pool, message.add(cleared),
                          ceil_div(3 * layout_->bins, 16 * limits.lanes)};
  PartitionKernel partition{{}, message.add(splits), message.add(tables), nullptr};
  HistogramKernel histogram{{},           scale_.format,      nullptr,     device_.panels,
                            panel_count_, message.add(parts), device_.pool};
  const SearchKernel searching{
      {message.add(round.queries), round.queries.size(), device_.slots, layout_->slots.size(),
       device_.pool, device_.candidates, device_.picked, layout_->picked_width},
      message.add(built),
      rules,
      message.add(allowed),
      device_.ranked,
      layout_->ranked_width};
  message.send();

  job_.launch_groups(clear, cleared.size() * clear.groups_each, 0);
  const RowPages::Access access = splits.empty() ? kRead : kUpdate;
  pages_.pass(
      {{bins_},
       {lists_, access, 0, 2},
       {extents_, access},
       {cells_, kRead, 0, kernels::cell_words(scale_.format)}},
      [&](RowPages::Page page) {
        static_cast<NodeRows&>(partition) = static_cast<NodeRows&>(histogram) = node_rows(page);
        histogram.cells = page.at<int64_t>(3);
        job_.launch_groups(partition, splits.size(), PartitionKernel::local_bytes(limits.lanes));
        job_.launch_groups(histogram, parts.size() * panel_count_, panel_bytes_,
                           HistogramKernel::kMostLanes);
      });
  job_.launch_groups(searching, built.size() * searching.slot_count, Search::kLocalBytes,
                     Search::kLanes);
  pick(round, searching);
}

void DeviceEngine::pick(const Round& round, const Search& search) {
  const size_t size = layout_->answer_bytes();
  job_.launch_groups(PickKernel{search, device_.answers, size}, round.nodes.size(),
                     Search::kLocalBytes, Search::kLanes);
  std::vector<char> answers(round.nodes.size() * size);
  job_.read(answers.data(), device_.answers, answers.size());
  for (const char* next = answers.data(); NodeSearch * node : round.nodes) {
    Answer answer;
    std::memcpy(&answer, next, sizeof answer);
    node->sums = answer.total;
    node->split = {answer.best, std::vector<uint16_t>(answer.best.picked)};
    std::copy_n(next + sizeof answer, answer.best.picked * sizeof(uint16_t),
                reinterpret_cast<char*>(node->split.left_bins.data()));
    next += size;
  }
}

void DeviceEngine::add_tree(const BinnedTree& tree, size_t output, bool /*just_grown*/) {
  // The nodes are numbered again, without those that were prepared in vain.
  size_t last = 0;
  for (const NodeValue& leaf : tree.leaves) last = std::max(last, leaf.node);
  for (const Routing& routing : tree.routings) last = std::max(last, routing.left + 1);
  std::vector<uint32_t> number(last + 1);
  std::vector<Fork> forks(2 * tree.routings.size() + 1);
  std::vector<uint8_t> tables;
  for (uint32_t next = 1; const Routing& routing : tree.routings) {
    Fork& fork = forks[number[routing.parent]] = fork_of(routing, tables);
    fork.left = number[routing.left] = next++;
    number[routing.left + 1] = next++;
  }
  std::vector<double> values(forks.size());
  for (const NodeValue& leaf : tree.leaves) values[number[leaf.node]] = leaf.value;
  AddTreeKernel kernel{0,
                       table_.layout.bytes(),
                       nullptr,
                       of_step_->add(forks),
                       of_step_->add(values),
                       of_step_->add(tables),
                       nullptr};
  of_step_->send();
  pages_.pass({{bins_}, {scores_, kUpdate, output}}, [&](RowPages::Page page) {
    kernel.rows = page.rows;
    kernel.bins = page.at<uint8_t>(0);
    kernel.scores = page.at<double>(1);
    job_.launch(kernel, page.rows);
  });
}

}  // namespace gradfold

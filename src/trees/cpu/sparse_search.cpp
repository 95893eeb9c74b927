#include "trees/cpu/sparse_search.h"
#include "kernels/bin_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace gradfold {
namespace {

using kernels::Sums;

constexpr size_t kMostSectionEntries = size_t{1} << 30;
constexpr size_t kFewestEntriesPerRow = 4;  // in a section, to pay for visiting the row
constexpr size_t kSparseBlockRows = 4096;
constexpr double kBoundSlack = 1 + 1e-9;  // far above the rounding of a score

}  // namespace

SparseSearch::SparseSearch(const Context& context, const BinnedTable& table,
                           const std::vector<FeatureFacts>& facts, int64_t fewest_rows)
    : context_(context), rows_(table.rows()), scratch_(context.threads()) {
  std::vector<Member> members;
  size_t entries = 0;
  for (size_t feature = 0; feature < table.features(); ++feature) {
    const SparseBins* column = table.sparse(feature);
    if (column == nullptr || std::cmp_less(column->rows.size(), std::max<int64_t>(fewest_rows, 1)))
      continue;
    members.push_back({facts[feature], column});
    entries += column->rows.size();
  }
  const size_t threads = context.threads();
  const size_t wanted = std::clamp(entries / (rows_ * kFewestEntriesPerRow), threads, 4 * threads);
  const size_t quota = std::min(ceil_div(entries, wanted - wanted % threads), kMostSectionEntries);
  size_t held = quota;
  for (Member& member : members) {
    if (held >= quota || sections_.back().bins >= kMostSectionEntries) {
      sections_.emplace_back();
      held = 0;
    }
    Section& section = sections_.back();
    member.first_bin = static_cast<uint32_t>(section.bins);
    section.bins += member.facts.bins;
    section.members.push_back(member);
    held += member.column->rows.size();
  }
  for_each_task(context, sections_.size(),
                [&](size_t index, size_t) { fill_section(sections_[index]); });
}

void SparseSearch::fill_section(Section& section) const {
  section.offsets = Buffer<uint32_t>(rows_ + 2, 0);
  uint32_t* next = section.offsets.data() + 1;  // where each row's entries go; then its end
  for (const Member& member : section.members) {
    for (const uint32_t row : member.column->rows) ++next[row + 1];
  }
  std::partial_sum(next, next + rows_ + 1, next);
  section.entries.reset(next[rows_]);
  for (const Member& member : section.members) {
    const SparseBins& column = *member.column;
    for (size_t i = 0; i < column.rows.size(); ++i)
      section.entries[next[column.rows[i]]++] = member.first_bin + column.bins[i];
  }
}

// Builds and searches the histograms of one section's features, for one pair of nodes.
struct SparseSearch::Task {
  const Inputs& in;
  const Section& section;
  Scratch& scratch;

  // Moves a bin from the scratch to the end of the histogram.
  static void append(Sparse& into, size_t member, size_t bin, Sums& sums) {
    const auto size = static_cast<uint32_t>(into.bins.size());
    if (into.runs.empty() || into.runs.back().member != member)
      into.runs.push_back({static_cast<uint32_t>(member), size});
    into.bins.push_back({sums.gradient, sums.hessian, static_cast<uint32_t>(sums.count),
                         static_cast<uint32_t>(bin)});
    into.runs.back().end = size + 1;
    sums = {};
  }

  // The root goes column by column, which keeps the sums in cache.
  void build_root(Sparse& into) const {
    for (size_t index = 0; index < section.members.size(); ++index) {
      const Member& member = section.members[index];
      if (in.in_tree[member.facts.feature] == 0) continue;
      const SparseBins& column = *member.column;
      in.cells.visit([&](auto sums_of) {
        for (size_t i = 0; i < column.rows.size(); ++i) {
          if (in.in_sample != nullptr && in.in_sample[column.rows[i]] == 0) continue;
          Sums& sums = scratch.sums[column.bins[i]];
          sums = sums + sums_of(column.rows[i]);
        }
      });
      for (size_t bin = 0; bin < member.facts.bins; ++bin) {
        if (scratch.sums[bin].count > 0) append(into, index, bin, scratch.sums[bin]);
      }
    }
  }

  void build(const NodeSearch& node, Sparse& into) const {
    scratch.rows.resize(kSparseBlockRows);
    for (size_t first = 0; std::cmp_less(first, node.sums.count); first += kSparseBlockRows) {
      const size_t count =
          in.partition.list(node.node, {first, first + kSparseBlockRows}, scratch.rows.data());
      in.cells.visit([&](auto sums_of) {
        for (const uint32_t row : std::span(scratch.rows).first(count)) {
          const Sums cell = sums_of(row);
          for (size_t i = section.offsets[row]; i < section.offsets[row + 1]; ++i) {
            const uint32_t bin = section.entries[i];
            scratch.sums[bin] = scratch.sums[bin] + cell;
            scratch.touched[bin / 64] |= uint64_t{1} << bin % 64;
          }
        }
      });
    }
    const std::vector<Member>& members = section.members;
    size_t member = 0;
    for (size_t word = 0; word < ceil_div(section.bins, 64); ++word) {
      for (uint64_t bits = std::exchange(scratch.touched[word], 0); bits != 0; bits &= bits - 1) {
        const size_t bin = word * 64 + std::countr_zero(bits);
        while (member + 1 < members.size() && members[member + 1].first_bin <= bin) ++member;
        append(into, member, bin - members[member].first_bin, scratch.sums[bin]);
      }
    }
  }

  double centre_of(Sums node) const {
    return static_cast<double>(node.gradient) /
           (static_cast<double>(node.hessian) + 2 * in.rules.leaf.l2);
  }

  // Fills in the bound that Run describes. `centre` is the node's gradient over its hessian.
  void measure(Run& run, const Sparse& histogram, double centre) const {
    const Bin* first = &histogram.bins[run.begin];
    const Bin* last = histogram.bins.data() + run.end;
    const kernels::SplitRules& rules = in.rules.leaf;
    double most = -1;  // reach²
    const auto try_side = [&](Sums side) {
      if (side.count < rules.min_count) return;
      const double weight = static_cast<double>(side.hessian) + rules.l2;
      const double excess = static_cast<double>(side.gradient) - centre * weight;
      most = std::max(most, excess * excess / weight);
    };
    const Sums missing = first->bin == 0 ? (first++)->sums() : Sums{};
    const auto try_sides = [&](Sums side) {
      try_side(side);
      if (missing.count > 0) try_side(side + missing);
    };
    try_side(missing);
    const uint32_t usual = section.members[run.member].column->usual;
    Sums below;
    for (; first < last && first->bin < usual; ++first) try_sides(below = below + first->sums());
    // If the usual bin is the missing one, it may lie on either side of any threshold.
    if (usual == 0) {
      Sums lowest;
      for (const Bin* bin = first; bin < last; ++bin) try_side(lowest = lowest + bin->sums());
    }
    Sums above;
    while (last > first) try_sides(above = above + (--last)->sums());
    run.reach = most < 0 ? -1 : std::sqrt(most);
    run.centre = centre;
    run.root_weight = std::sqrt(static_cast<double>((missing + below + above).hessian) + rules.l2);
  }

  void subtract(Sparse& from, const Sparse& other, double centre) const {
    auto run = from.runs.begin();
    for (const Run& taken : other.runs) {
      while (run != from.runs.end() && run->member < taken.member) ++run;
      if (run == from.runs.end()) return;
      if (run->member != taken.member || run->reach < 0) continue;
      Bin* bin = &from.bins[run->begin];
      for (const Bin& less : std::span(other.bins).subspan(taken.begin, taken.end - taken.begin)) {
        while (bin->bin != less.bin) ++bin;
        *bin = {bin->gradient - less.gradient, bin->hessian - less.hessian, bin->count - less.count,
                bin->bin};
      }
      measure(*run, from, centre);
    }
  }

  // Searches the run as a feature of few bins: the missing one, the usual one and those in use.
  // A random threshold is drawn from all the bins, so for that the empty ones stay.
  void scan(const Run& run, const Sparse& histogram, const NodeSearch& node, size_t pair,
            size_t side, SplitSearch& search) const {
    const Member& member = section.members[run.member];
    const auto bins = std::span(histogram.bins).subspan(run.begin, run.end - run.begin);
    const bool keeps_empty = in.rules.extra_trees;
    const size_t room = kernels::padded_bins(keeps_empty ? member.facts.bins : bins.size() + 3);
    scratch.cumulative.assign(3 * room, 0);
    int64_t* words = scratch.cumulative.data();
    const kernels::BinSums sums{words, words + room, words + 2 * room};
    scratch.real_bins.assign(1, 0);
    if (keeps_empty) {
      scratch.real_bins.resize(member.facts.bins);
      std::iota(scratch.real_bins.begin(), scratch.real_bins.end(), 0);
    }
    const auto put = [&](uint32_t bin, Sums held) {
      // Bin 1, even if empty, is where missing values alone go left, as a constraint may need.
      if (member.facts.monotone != 0 && bin > 1 && scratch.real_bins.size() == 1)
        scratch.real_bins.push_back(1);
      if (bin > 0 && !keeps_empty) scratch.real_bins.push_back(bin);
      store_sums(sums, keeps_empty ? bin : scratch.real_bins.size() - 1, held);
    };
    Sums rest = node.sums;
    for (const Bin& bin : bins) rest = rest - bin.sums();
    auto next = bins.begin();
    for (; next != bins.end() && next->bin < member.column->usual; ++next)
      put(next->bin, next->sums());
    put(member.column->usual, rest);
    for (; next != bins.end(); ++next) put(next->bin, next->sums());
    cumulate(sums, room);
    FeatureFacts facts = member.facts;
    facts.bins = static_cast<uint32_t>(scratch.real_bins.size());
    Split* split = search.improve(pair, side, in.rules, node, facts, sums);
    if (split != nullptr && split->last_left != Candidate::kEveryBin)
      split->last_left = static_cast<uint16_t>(scratch.real_bins[split->last_left]);
  }

  // With W the node's hessian and both penalties, and G and H the sums of one side, a split's
  // score is at most centre² W + (G − centre × H)² / H × W / (W − H).
  void search(Sparse& histogram, const NodeSearch& node, size_t pair, size_t side,
              SplitSearch& search) const {
    if (!in.rules.can_split(node.sums)) return;
    const double weight = static_cast<double>(node.sums.hessian) + 2 * in.rules.leaf.l2;
    const double centre = centre_of(node.sums);
    const auto gain_to_beat = [&](FeatureFacts facts) {
      const double score =
          score_to_beat(in.rules, node.sums, node.limits, facts, search.rival(pair, side, 0));
      return (score - centre * centre * weight * kBoundSlack) / (weight * kBoundSlack);
    };
    const bool differs_by_feature = in.rules.weighs_gains;
    double needed = gain_to_beat({});
    for (const Run& run : histogram.runs) {
      if (differs_by_feature) needed = gain_to_beat(section.members[run.member].facts);
      const double root = run.reach + std::fabs(centre - run.centre) * run.root_weight;
      const double rest = weight - run.root_weight * run.root_weight * kBoundSlack;
      if (run.reach < 0 || (rest > 0 && root * root < needed * rest)) continue;
      scan(run, histogram, node, pair, side, search);
      needed = gain_to_beat({});
    }
  }
};

void SparseSearch::search(const Inputs& inputs, std::span<const SearchPair> pairs,
                          std::vector<SplitSearch>& searches) {
  for (const SearchPair& pair : pairs) {
    const size_t node = pair.built->node;
    histograms_.resize(std::max(histograms_.size(), node + 2));
    if (pair.sibling != nullptr) {
      histograms_[pair.sibling->node] = std::exchange(histograms_[pair.parent], {});
    } else {
      histograms_[node] = std::exchange(largest_, {});
    }
    histograms_[node].resize(sections_.size());
  }
  for_each_task(context_, pairs.size() * sections_.size(), [&](size_t index, size_t thread) {
    const size_t place = index / sections_.size();
    const size_t part = index % sections_.size();
    const SearchPair& pair = pairs[place];
    const Task task{inputs, sections_[part], scratch_[thread]};
    if (task.scratch.sums.size() < task.section.bins) {
      task.scratch.sums.resize(task.section.bins);
      task.scratch.touched.resize(ceil_div(task.section.bins, 64));
    }
    Sparse& built = histograms_[pair.built->node][part];
    built.runs.clear();
    built.bins.clear();
    if (pair.sibling == nullptr) {
      built.bins.reserve(task.section.bins);
      task.build_root(built);
    } else {
      task.build(*pair.built, built);
      Sparse& sibling = histograms_[pair.sibling->node][part];
      task.subtract(sibling, built, task.centre_of(pair.sibling->sums));
      task.search(sibling, *pair.sibling, place, 1, searches[thread]);
    }
    const double centre = task.centre_of(pair.built->sums);
    for (Run& run : built.runs) {
      if (inputs.in_tree[task.section.members[run.member].facts.feature] != 0)
        task.measure(run, built, centre);
    }
    std::erase_if(built.runs, [](const Run& run) { return run.reach < 0; });
    task.search(built, *pair.built, place, 0, searches[thread]);
  });
}

void SparseSearch::release(size_t node) {
  if (node >= histograms_.size() || histograms_[node].empty()) return;
  std::vector<Sparse> freed = std::exchange(histograms_[node], {});
  if (largest_.empty() || freed[0].bins.capacity() > largest_[0].bins.capacity())
    largest_ = std::move(freed);
}

}  // namespace gradfold

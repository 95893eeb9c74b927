#include "trees/cpu/histogram_builder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/platform/cpu_limits.h"

namespace gradfold {
namespace {

using namespace kernels;

// Three quarters of the rows that a packed cell can count, so a block fits on top of a quarter.
constexpr size_t kBlockRows = (block_limit(CellFormat::kPacked) + 1) / 4 * 3;

// Costs are in histogram updates. Cumulating, subtracting and screening a bin costs about this
// many.
constexpr size_t kBinCost = 6;
constexpr size_t kPartCost = 24;       // the least work a bin that justifies a task of its own
constexpr size_t kTasksPerThread = 2;  // at the fewest, to even out the load
constexpr size_t kFoldBins = 1024;
constexpr size_t kFewestTaskLanes = 4;

std::span<const Slot> slots_in(const HistogramLayout& layout, Range slots) {
  return std::span(layout.slots()).subspan(slots.begin, slots.size());
}

template <class Bin>
void accumulate_lanes(const HistogramLayout& layout, std::span<const Lane> lanes, CellFormat format,
                      RowBlock rows, const int64_t* ordered, int64_t* narrow) {
  std::array<ColumnTarget<Bin>, kMaxPanelFeatures> columns;
  for (size_t i = 0; i < lanes.size(); ++i) {
    columns[i] = {layout.table().column<Bin>(layout.slots()[lanes[i].slots.begin].feature),
                  narrow + lanes[i].first_cell * cell_words(format)};
  }
  accumulate_columns(format, {columns.data(), lanes.size()}, rows, ordered);
}

// Gives each of a bundle's slots its wide sums. `into` starts at the layout's bin `first`.
void unbundle_wide(const Bundle& bundle, std::span<const Slot> slots, BinSums bundled, BinSums into,
                   size_t first) {
  for (int64_t* BinSums::*field : {&BinSums::gradient, &BinSums::hessian, &BinSums::count}) {
    const BinWords<1> total = bundle.total<1>(bundled.*field);
    for (const Slot& slot : slots) {
      int64_t* sums = into.*field + (slot.offset - first);
      std::fill_n(sums, slot.bins, 0);
      slot.member->unbundle(bundled.*field, total, sums);
    }
  }
}

// Calls use(slot) with each slot's narrow cells in `into`, and zeroes the bundle's.
template <size_t kWords, class Use>
void unbundle_narrow(const Bundle& bundle, std::span<const Slot> slots, int64_t* bundled,
                     int64_t* into, const Use& use) {
  const BinWords<kWords> total = bundle.total<kWords>(bundled);
  for (const Slot& slot : slots) {
    slot.member->unbundle(bundled, total, into);
    use(slot);
  }
  std::fill_n(bundled, bundle.codes * kWords, 0);
}

}  // namespace

void HistogramBuilder::add_block(const TreeInputs& inputs, const Task& task, Range positions,
                                 Scratch& scratch) {
  const Section& section = *task.section;
  const CellScale& scale = inputs.cells.scale();
  const auto lanes = std::span(section.lanes).subspan(task.lanes.begin, task.lanes.size());
  RowBlock rows{.first = positions.begin, .count = positions.size()};
  if (!inputs.reads_table(task.node)) {
    const Range ahead{positions.begin, positions.end + kLookahead};
    const size_t listed = inputs.partition.list(task.node, ahead, scratch.rows.data());
    std::fill_n(&scratch.rows[0] + listed, ahead.size() - listed, scratch.rows[0]);
    rows.list = scratch.rows.data();
  }
  if (section.kind != Section::Kind::kPanel) {
    const auto add = section.kind == Section::Kind::kByteColumns ? accumulate_lanes<uint8_t>
                                                                 : accumulate_lanes<uint16_t>;
    return add(inputs.layout, lanes, scale.format, rows,
               order_cells(scale.format, rows, inputs.cells.data(), scratch.ordered.data()),
               scratch.narrow.data());
  }
  // The root's pass copies each row's cell beside its bins, where deeper nodes then read it.
  const bool stamped = scale.fits_stamp && task.node != 0;
  accumulate_rows(scale.format, section.panel.part(task.lanes.begin, lanes.size()), rows,
                  stamped ? nullptr : inputs.cells.data(), cache_sizes().l1,
                  &scratch.narrow[lanes.front().first_cell * cell_words(scale.format)],
                  scale.fits_stamp && !stamped && task.lanes.begin == 0);
}

void HistogramBuilder::run_task(const TreeInputs& inputs, const Task& task, size_t thread,
                                const Finish& finish) {
  const Section& section = *task.section;
  const CellFormat format = inputs.cells.scale().format;
  Scratch& scratch = scratch_[thread];
  const size_t words = 2 * std::max(section.bins.size(), kMaxPanelFeatures * kPanelFeatureStride);
  if (scratch.narrow.size() < words) scratch.narrow = Buffer<int64_t>(words, 0);
  if (scratch.unbundled.empty()) scratch.unbundled = Buffer<int64_t>(2 * kMostBundleCodes, 0);
  const BinSums bundled = scratch.bundled.reset(section.lanes.size() * kMostBundleCodes);
  scratch.ordered.reset(2 * kBlockRows);
  scratch.rows.reset(kBlockRows + kLookahead);
  const BinSums wide =
      (task.partial == kWhole ? scratch.wide : partials_[task.partial]).reset(section.bins.size());

  const auto cells_of = [&](const Lane& lane) {
    return &scratch.narrow[lane.first_cell * cell_words(format)];
  };
  const auto wide_of = [&](const Slot& slot) { return wide.at(slot.offset - section.bins.begin); };
  std::array<size_t, kMaxPanelFeatures> most_rows{};  // in any of a lane's narrow cells
  std::array<bool, kMaxPanelFeatures> widened{};
  const auto flush = [&](size_t index) {
    const Lane& lane = section.lanes[index];
    widen(format, cells_of(lane), lane.cells,
          lane.bundle != nullptr ? bundled.at(index * kMostBundleCodes)
                                 : wide_of(inputs.layout.slots()[lane.slots.begin]),
          std::exchange(widened[index], true));
    most_rows[index] = 0;
  };
  for (size_t first = task.positions.begin; first < task.positions.end; first += kBlockRows) {
    const size_t count = std::min(kBlockRows, task.positions.end - first);
    for (size_t index = task.lanes.begin; index < task.lanes.end; ++index) {
      const Lane& lane = section.lanes[index];
      const auto may_overflow = [&] { return most_rows[index] + count > block_limit(format); };
      if (may_overflow()) most_rows[index] = bound_counts(format, cells_of(lane), lane.cells);
      if (may_overflow()) flush(index);
      most_rows[index] += count;
    }
    add_block(inputs, task, {first, first + count}, scratch);
  }
  for (size_t index = task.lanes.begin; index < task.lanes.end; ++index) {
    const Lane& lane = section.lanes[index];
    const std::span<const Slot> slots = slots_in(inputs.layout, lane.slots);
    const bool stays_narrow =
        !widened[index] && task.partial == kWhole &&
        (lane.bundle == nullptr || task.positions.size() <= block_limit(format));
    int64_t* narrow = lane.bundle != nullptr ? scratch.unbundled.data() : cells_of(lane);
    const auto hand_on = [&](const Slot& slot) {
      finish(task.job, slot, {format, stays_narrow ? narrow : nullptr, wide_of(slot)}, thread);
    };
    if (stays_narrow && lane.bundle != nullptr) {
      cell_words(format) == 1
          ? unbundle_narrow<1>(*lane.bundle, slots, cells_of(lane), narrow, hand_on)
          : unbundle_narrow<2>(*lane.bundle, slots, cells_of(lane), narrow, hand_on);
      continue;
    }
    if (!stays_narrow) flush(index);
    if (lane.bundle != nullptr)
      unbundle_wide(*lane.bundle, slots, bundled.at(index * kMostBundleCodes), wide,
                    section.bins.begin);
    if (task.partial == kWhole) std::ranges::for_each(slots, hand_on);
  }
}

void HistogramBuilder::run_fold(const TreeInputs& inputs, const Fold& fold, size_t thread,
                                const Finish& finish) {
  for (const Slot& slot : slots_in(inputs.layout, fold.slots)) {
    const auto sums_of = [&](size_t partial) {
      return partials_[partial].sums().at(slot.offset - fold.first_bin);
    };
    const BinSums total = sums_of(fold.partials.begin);
    for (size_t partial = fold.partials.begin + 1; partial < fold.partials.end; ++partial)
      add_sums(total, sums_of(partial), slot.bins);
    finish(fold.job, slot, {.wide = total}, thread);
  }
}

void HistogramBuilder::cut_by_rows(const Task& whole, size_t parts) {
  const Section& section = *whole.section;
  const Range partials{partials_used_, partials_used_ + parts};
  partials_used_ = partials.end;
  if (partials_.size() < partials.end) partials_.resize(partials.end);
  for (size_t part = 0; part < parts; ++part) {
    Task& task = tasks_.emplace_back(whole);
    task.positions = part_of(whole.positions.size(), parts, part);
    task.partial = partials.begin + part;
    task.cost /= parts;
  }
  // Adding up many parts is slow, so each such task then takes fewer bins.
  const size_t folds =
      std::min(ceil_div(section.bins.size() * ceil_div(parts, 8), kFoldBins), section.slots.size());
  for (size_t fold = 0; fold < folds; ++fold) {
    const Range slots = part_of(section.slots.size(), folds, fold);
    const size_t first = section.slots.begin;
    folds_.push_back(
        {whole.job, {first + slots.begin, first + slots.end}, section.bins.begin, partials});
  }
}

void HistogramBuilder::plan(size_t threads, const TreeInputs& inputs,
                            std::span<const Section> sections, std::span<const size_t> nodes) {
  std::vector<Task> wholes;
  size_t total_cost = 0;
  for (size_t job = 0; job < nodes.size(); ++job) {
    const size_t rows = inputs.rows_of(nodes[job]);
    for (const Section& section : sections) {
      const size_t cost = rows * section.lanes.size() + section.bins.size() * kBinCost;
      wholes.push_back(
          {job, nodes[job], &section, {0, section.lanes.size()}, {0, rows}, kWhole, cost});
      total_cost += cost;
    }
  }
  tasks_.clear();
  folds_.clear();
  partials_used_ = 0;
  for (const Task& whole : wholes) {
    const size_t wanted =
        threads == 1 ? 1 : ceil_div(whole.cost * threads * kTasksPerThread, total_cost);
    const size_t by_lanes =
        std::clamp<size_t>(whole.lanes.size() / kFewestTaskLanes, 1, std::min(wanted, threads));
    size_t by_rows = std::min(wanted, whole.cost / (whole.section->bins.size() * kPartCost));
    if (by_rows > threads) by_rows -= by_rows % threads;
    if (by_rows >= std::max<size_t>(by_lanes, 2)) {
      cut_by_rows(whole, by_rows);
      continue;
    }
    for (size_t part = 0; part < by_lanes; ++part) {
      Task& task = tasks_.emplace_back(whole);
      task.lanes = part_of(whole.lanes.size(), by_lanes, part);
      task.cost /= by_lanes;
    }
  }
  std::stable_sort(tasks_.begin(), tasks_.end(),
                   [](const Task& a, const Task& b) { return a.cost > b.cost; });
}

void HistogramBuilder::build(const Context& context, const TreeInputs& inputs,
                             std::span<const size_t> nodes, const Finish& finish) {
  scratch_.resize(context.threads());
  const std::span<const Section> sections = inputs.layout.sections();
  const size_t at_once = inputs.layout.table().is_spilled() ? 1 : sections.size();
  for (size_t first = 0; first < sections.size(); first += at_once) {
    plan(context.threads(), inputs, sections.subspan(first, at_once), nodes);
    for_each_task(
        context, tasks_.size(),
        [&](size_t index, size_t thread) { run_task(inputs, tasks_[index], thread, finish); },
        nodes.size() == 1 && sections.size() == 1 ? Dealing::kInRuns : Dealing::kInOrder);
    for_each_task(context, folds_.size(), [&](size_t index, size_t thread) {
      run_fold(inputs, folds_[index], thread, finish);
    });
    inputs.layout.table().release();
  }
}

}  // namespace gradfold

#include "train/checkpoint/net_journal.h"

#include "core/fail.h"
#include "core/text.h"
#include "model/file/model_file.h"

namespace gradfold {
namespace {

constexpr std::array kCounters{&EpochPosition::passes, &EpochPosition::taken, &EpochPosition::rows,
                               &EpochPosition::first_rows, &EpochPosition::largest_batch};

std::string scores_name(size_t run) { return fmt::format("state:scores.{}", run); }
std::string array_name(size_t index) { return fmt::format("state:trainer.{}", index); }

// The values are a tensor of (epochs, scores), and the metadata of the same name has a line for
// each score.
void put_history(TensorFile& file, const std::string& name, const History& history) {
  std::vector<double> values;
  std::vector<std::string> lines;
  for (const std::vector<Score>& scores : history) {
    lines.clear();
    for (const Score& score : scores) {
      values.push_back(score.value);
      lines.push_back(
          fmt::format("{} {} {}", score.set, score.metric, score.higher_is_better ? "up" : "down"));
    }
  }
  file.put(name, values);
  file.set_metadata(name, join(lines, ","));
}

History get_history(const TensorFile& file, const std::string& name) {
  const std::vector<std::string> lines = split(file.metadata(name), ',');
  const std::vector<double> values = file.get<double>(name);
  History history;
  for (size_t index = 0; index < values.size(); ++index) {
    const std::vector<std::string> words =
        split(lines.empty() ? "" : lines[index % lines.size()], ' ');
    if (words.size() != 3) fail("the checkpoint's scores have no names");
    if (index % lines.size() == 0) history.emplace_back();
    history.back().push_back({words[0], words[1], values[index], words[2] == "up"});
  }
  return history;
}

}  // namespace

NetJournal::NetJournal(Checkpoint& file) : checkpoint(file), resumed_(file.take_resumed()) {
  if (!resumed_) return;
  resumed_best = model_of(*resumed_);
  while (resumed_->has(scores_name(runs_.size())))
    runs_.push_back(get_history(*resumed_, scores_name(runs_.size())));
}

History& NetJournal::next_run(Trainer& trainer, EpochPosition& position) {
  if (runs_begun_++ == runs_.size()) return runs_.emplace_back();
  if (runs_begun_ < runs_.size()) return runs_[runs_begun_ - 1];
  const std::vector<int64_t> counters = resumed_->get<int64_t>("state:position");
  const std::vector<double> loss = resumed_->get<double>("state:loss");
  if (counters.size() != kCounters.size() || loss.size() != 1)
    fail("the checkpoint's position is malformed");
  for (size_t index = 0; index < counters.size(); ++index)
    position.*kCounters[index] = counters[index];
  position.loss = loss.front();
  size_t index = 0;
  trainer.restore(resumed_->get<int64_t>("state:updates"), [&](std::span<float> array) {
    const std::vector<float> values = resumed_->get<float>(array_name(index++));
    if (values.size() != array.size()) fail("the checkpoint's state does not fit its net");
    std::copy(values.begin(), values.end(), array.begin());
  });
  resumed_.reset();
  return runs_.back();
}

void NetJournal::save(const Model& best, Trainer& trainer, const EpochPosition& position) {
  checkpoint.save(best, [&](TensorFile& file) {
    for (size_t run = 0; run < runs_.size(); ++run) put_history(file, scores_name(run), runs_[run]);
    std::vector<int64_t> counters(kCounters.size());
    for (size_t index = 0; index < counters.size(); ++index)
      counters[index] = position.*kCounters[index];
    file.put("state:position", counters);
    file.put("state:loss", std::vector{position.loss});
    file.put("state:updates", trainer.counters());
    size_t index = 0;
    trainer.visit_state([&](std::span<float> array) {
      file.put(array_name(index++), std::vector(array.begin(), array.end()));
    });
  });
}

}  // namespace gradfold

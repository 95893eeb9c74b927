#include "train/checkpoint/tree_journal.h"

#include "core/fail.h"
#include "core/text.h"
#include "model/file/forest_tensors.h"
#include "model/file/schema_json.h"

namespace gradfold {
namespace {

// The stored trees hold codes, which must still stand for the same labels.
void check_same_codes(const Schema& stored, const Schema& now) {
  const auto is_same = [](const Field& a, const Field& b) {
    return a.name == b.name && a.is_categorical() == b.is_categorical() &&
           std::ranges::equal(a.labels, b.labels,
                              [](const std::string& was, const std::string& is) {
                                return was.empty() || was == is;
                              });
  };
  const auto [was, is] = std::ranges::mismatch(stored.features, now.features, is_same);
  if (was == stored.features.end() && is == now.features.end()) return;
  fail(
      "the checkpoint's run read the column {} otherwise than this one does; pass the checkpoint "
      "to "
      "--init to train on from its model",
      quote(was != stored.features.end() ? was->name : is->name));
}

}  // namespace

TreeJournal::TreeJournal(Checkpoint& checkpoint, const Schema& schema, size_t scores,
                         MakeModel make_model)
    : checkpoint_(checkpoint), make_model_(std::move(make_model)) {
  const std::optional<TensorFile> file = checkpoint.take_resumed();
  if (!file) return;
  check_same_codes(get_schema(*file), schema);
  Forest grown = get_forest(*file, "state:");
  grown.base.resize(scores);
  check_forest(grown, schema.tree_features());
  auto next = grown.trees.begin();
  for (const uint32_t count : file->get<uint32_t>("state:runs")) {
    if (count > grown.trees.end() - next || count % scores != 0)
      fail("the checkpoint's runs do not fit its trees");
    runs_.emplace_back(std::move_iterator(next), std::move_iterator(next + count));
    next += count;
  }
  trees_saved_ = trees();
}

std::vector<Tree>& TreeJournal::next_run() {
  if (runs_begun_ == runs_.size()) runs_.emplace_back();
  return runs_[runs_begun_++];
}

size_t TreeJournal::trees() const {
  size_t count = 0;
  for (const std::vector<Tree>& run : runs_) count += run.size();
  return count;
}

void TreeJournal::follow(const FitSpec& options, std::function<Forest()> so_far,
                         const std::function<void()>& loop) {
  current_ = [this, &options, so_far = std::move(so_far)]() -> std::optional<Model> {
    Forest forest = so_far();
    if (forest.trees.empty()) return std::nullopt;
    return make_model_(std::move(forest), options);
  };
  try {
    checkpoint_.guard(loop, [&] { save(); });
  } catch (...) {
    current_ = nullptr;
    throw;
  }
  current_ = nullptr;
}

void TreeJournal::save() {
  if (trees() == trees_saved_) return;
  if (const std::optional<Model> best = settled_ || !current_ ? settled_ : current_()) save(*best);
}

void TreeJournal::save(const Model& best) {
  checkpoint_.save(best, [&](TensorFile& file) {
    Forest grown;
    std::vector<uint32_t> counts;
    for (const std::vector<Tree>& run : runs_) {
      grown.trees.insert(grown.trees.end(), run.begin(), run.end());
      counts.push_back(static_cast<uint32_t>(run.size()));
    }
    put_forest(file, grown, "state:");
    file.put("state:runs", counts);
  });
  trees_saved_ = trees();
}

}  // namespace gradfold

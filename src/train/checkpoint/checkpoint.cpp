#include "train/checkpoint/checkpoint.h"

#include <new>

#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "model/file/json.h"
#include "model/file/model_file.h"
#include "options/declarations.h"

namespace gradfold {
namespace {

constexpr double kWorkPerSave = 20;  // in time, unless the interval is given

// Those that can change the model. A source's path may change; the digests cover what it holds.
FitSpec result_options(const FitSpec& given) {
  FitSpec kept;
  for (const DeclaredOption& option : declared_options()) {
    if (option.scope != OptionScope::kRun && option.is_set(given)) option.copy(given, kept);
  }
  kept.sources = {};
  return kept;
}

void allow_longer(Setting<int64_t>& was, const Setting<int64_t>& is) {
  if (was.is_set() && is > was) was = is;
}

}  // namespace

Checkpoint::Checkpoint(const Context& context, const FitSpec& given,
                       std::function<Digests()> identify)
    : context_(context),
      file_(*given.outputs.checkpoint),
      options_(result_options(given)),
      identify_(std::move(identify)),
      writes_(is_first_worker(context)),
      keeps_last_(given.outputs.keep_checkpoint),
      interval_is_given_(given.outputs.checkpoint_seconds.is_set()),
      interval_(given.outputs.checkpoint_seconds) {
  const bool resumes = given.outputs.resume;
  if (!is_on()) {
    if (resumes || keeps_last_ || interval_is_given_)
      fail_usage(
          "resume, keep_checkpoint and checkpoint_seconds need checkpoint, the start of the file's "
          "name");
    return;
  }
  std::string earlier = writes_ ? file_.open(context, resumes) : "";
  if (collective_of(context) != nullptr) {
    digests();
    earlier = all_gather(context, Packet().put_all(earlier)).front().take_all<std::string>();
  }
  if (earlier.empty()) return;
  try {
    resumed_ = TensorFile::parse(earlier);
    check_version(*resumed_);
    check(*resumed_);
  } catch (const Error& error) {
    fail("cannot resume from {}: {}; {}", file_.path(), error.what(), file_.ways_out());
  }
  note(context, "resuming from " + file_.path());
}

const Digests& Checkpoint::digests() {
  if (digests_.empty()) digests_ = identify_();
  return digests_;
}

void Checkpoint::check(const TensorFile& file) {
  FitSpec earlier;
  for (const auto& [name, value] : parse_texts(file.metadata("state:options")))
    set_option(earlier, name, value);
  allow_longer(earlier.trees.n_estimators, options_.trees.n_estimators);
  allow_longer(earlier.net.epochs, options_.net.epochs);
  for (const DeclaredOption& option : declared_options()) {
    const std::string was = option.is_set(earlier) ? option.text_in(earlier) : "unset";
    const std::string is = option.is_set(options_) ? option.text_in(options_) : "unset";
    if (is != was) fail("{} was {} there, and is {} here", option.name, was, is);
  }
  Digests theirs = parse_texts(file.metadata("state:digests"));
  for (const auto& [name, value] : digests()) {
    if (theirs[name] != value) fail("its {} is not the same as this run's", name);
  }
}

void Checkpoint::save(const Model& best, const std::function<void(TensorFile&)>& put_state) {
  if (!writes_) return;
  const Digests& data = digests();
  const Stopwatch stopwatch;
  TensorFile file = model_tensors(best);
  file.set_metadata("state:options", dump_texts(options_as_text(options_)));
  file.set_metadata("state:digests", dump_texts(data));
  put_state(file);
  file_.write(context_, file);
  if (!interval_is_given_) interval_ = std::max(interval_, kWorkPerSave * stopwatch.seconds());
  since_saved_ = {};
}

void Checkpoint::guard(const std::function<void()>& run, const std::function<void()>& save) const {
  const auto save_whole = [&] {
    const Uninterrupted shield(context_);
    if (is_on()) save();
  };
  try {
    run();
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kCancelled || error.kind() == Error::Kind::kDevice)
      save_whole();
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (...) {
    save_whole();
    throw;
  }
}

}  // namespace gradfold

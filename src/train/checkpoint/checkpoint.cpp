#include "train/checkpoint/checkpoint.h"

#include <new>

#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "model/file/json.h"
#include "model/file/model_file.h"
#include "options/option_specs.h"

namespace gradfold {
namespace {

constexpr double kWorkPerSave = 20;  // in time, unless the interval is given

}  // namespace

Checkpoint::Checkpoint(const Context& context, const Options& given,
                       std::function<Digests()> identify)
    : context_(context),
      file_(get_text(given, "checkpoint")),
      options_(options_as_text(given)),
      identify_(std::move(identify)),
      writes_(is_first_worker(context)),
      keeps_last_(get_flag(given, "keep_checkpoint")),
      interval_is_given_(is_set(given, "checkpoint_seconds")),
      interval_(get_real(given, "checkpoint_seconds")) {
  // A path may change while what it names does not; the digests cover that.
  std::erase_if(options_, [](const auto& option) {
    return find_option(option.first).scope == OptionScope::kRun || option.first == "net" ||
           option.first == "init_model";
  });
  const bool resumes = get_flag(given, "resume");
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
  auto options = parse_texts(file.metadata("state:options"));
  auto ours = options_;
  for (const auto& [name, value] : ours) options.emplace(name, "unset");
  for (const auto& [name, was] : options) {
    const std::string& is = ours.emplace(name, "unset").first->second;
    const bool longer = (name == "n_estimators" || name == "epochs") && parse_integer(was) &&
                        parse_integer(is) > parse_integer(was);
    if (is != was && !longer) fail("{} was {} there, and is {} here", name, was, is);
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
  file.set_metadata("state:options", dump_texts(options_));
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
    if (error.kind() == Error::Kind::kCancelled) save_whole();
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (...) {
    save_whole();
    throw;
  }
}

}  // namespace gradfold

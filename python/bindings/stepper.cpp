// Training a round at a time, which gradfold.lightgbm is built on.
#include "train/trees/stepper.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <deque>

#include "api/fit.h"
#include "bindings.h"
#include "core/fail.h"
#include "core/internals.h"
#include "loss/metrics.h"
#include "options/declarations.h"

namespace gradfold::python {
namespace {

// A table, or None for the training table; its rows, ascending, or None for all; and its offsets.
using Watched =
    std::tuple<const HeldTable*, std::optional<Array<const uint32_t>>, Array<const double>>;

// Owns all that a Stepper refers to.
class HeldStepper {
 public:
  HeldStepper(const HeldTable& held, const Dataset& binned, const nb::dict& given, size_t classes,
              const std::vector<Watched>& watched, const std::optional<Model>& start,
              const nb::object& loss, int threads, const DeviceChoice& device)
      : context_(threads, device),
        functions_(loss, nb::none()),
        tables_{held},
        request_{parse_options(to_options(given)), to_custom(functions_), start} {
    request_.bins = Internals::state(binned).bins;
    std::vector<WatchedRows> sets;
    for (const auto& [other, listed, offsets] : watched) {
      const Table& table = (other != nullptr ? tables_.emplace_back(*other) : tables_[0]).table;
      RowSet rows(table.rows());
      if (listed) rows = RowSet(std::vector(listed->data(), listed->data() + listed->size()));
      sets.push_back({&table, std::move(rows), copy_of(offsets)});
    }
    const nb::gil_scoped_release released;
    stepper_.emplace(context_, tables_[0].table, Internals::state(binned).schema, request_, classes,
                     sets);
  }

  // Calls `work` without the GIL. Another thread's call, or one from within the loss, is an error.
  template <class Work>
  auto run(const Work& work) {
    if (std::exchange(is_busy_, true)) fail_usage("the booster is in the middle of a round");
    const std::unique_ptr<bool, void (*)(bool*)> done(&is_busy_, [](bool* busy) { *busy = false; });
    const nb::gil_scoped_release released;
    return work(*stepper_);
  }

  // Returns (rows, scores) of a watched set, or of the training rows if there is none.
  Doubles predictions(std::optional<size_t> set, bool raw) {
    const size_t scores = stepper_->scores();
    Link link = raw ? Link() : stepper_->link();
    if (link.kind == Link::Kind::kBinary) link.kind = Link::Kind::kSigmoid;
    const Buffer<double> values = run([&](Stepper& stepper) {
      const auto all = set ? stepper.watched_scores(*set) : stepper.training_scores();
      return apply_link(context_, link, all, all.size() / scores);
    });
    Doubles out = new_matrix(values.size() / scores, scores);
    std::ranges::copy(values, out.data());
    return out;
  }

  // All three arrays are (scores, training rows).
  void gradients(const Array<const double>& raw, const Array<float>& gradients,
                 const Array<float>& hessians) {
    const size_t size = stepper_->scores() * stepper_->training_rows();
    if (raw.size() != size || gradients.size() != size || hessians.size() != size)
      fail_usage("the scores and their derivatives must each hold {} values", size);
    run([&](Stepper& stepper) {
      stepper.gradients({raw.data(), gradients.data(), hessians.data()});
    });
  }

 private:
  InterruptibleContext context_;
  Functions functions_;
  std::deque<HeldTable> tables_;
  FitRequest request_;
  std::optional<Stepper> stepper_;
  bool is_busy_ = false;  // guarded by the GIL
};

}  // namespace

void bind_stepper(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<HeldStepper>(module, "Stepper")
      .def(nb::init<const HeldTable&, const Dataset&, const nb::dict&, size_t,
                    const std::vector<Watched>&, const std::optional<Model>&, const nb::object&,
                    int, const DeviceChoice&>(),
           any, any, any, any, any, any, any, any, any)
      .def("step",
           [](HeldStepper& held) { return held.run([](Stepper& own) { return own.step(); }); })
      .def("change",
           [](HeldStepper& held, const nb::dict& given) {
             const FitSpec options = parse_options(to_options(given));
             held.run([&](Stepper& own) { own.change(options); });
           })
      .def("model",
           [](HeldStepper& held) { return held.run([](Stepper& own) { return own.model(); }); })
      .def("predictions", &HeldStepper::predictions, any, nb::arg())
      .def("gradients", &HeldStepper::gradients, nb::arg(), nb::arg().noconvert(),
           nb::arg().noconvert());
}

}  // namespace gradfold::python

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <cstring>
#include <variant>

#include "op_arrays.h"
#include "ops/segment_op.h"

namespace gradfold::python {
namespace {

using namespace ops;
// A checked reduction of either element type. The caller keeps its arrays alive.
class AnyReduction {
 public:
  AnyReduction(Reducer reducer, const Input& values, Segments::Kind kind, const Maybe<Input>& list,
               Maybe<size_t> count, const Maybe<Input>& indices, const Maybe<Input>& weights,
               Maybe<int64_t> padding_idx, int threads, const DeviceChoice& device)
      : context_(context_for(threads, device)) {
    const nb::gil_scoped_release released;
    const Segments segments{kind, indices_of(list).value_or(Indices()), count};
    const auto make = [&]<class T>(T /*type*/) {
      op_ = std::make_unique<SegmentOp<T>>(
          *context_, Reduction<T>{reducer, matrix_of<const T>(values), segments,
                                  indices_of(indices), elements_of<const T>(weights), padding_idx});
    };
    values.itemsize() == 4 ? make(float{}) : make(double{});
  }

  size_t segments() const {
    return std::visit([](const auto& op) { return op->segments(); }, op_);
  }

  void adopt(const Input& offsets, const Input& order) {
    run([&](auto& op) { op.adopt(grouped_entries(offsets, order)); });
  }

  void forward(const Output& out, const Maybe<Output>& saved, const Maybe<Output>& argument) {
    run([&]<class T>(SegmentOp<T>& op) {
      op.forward(elements_of<T>(out), elements_of<T>(saved), elements_of<int64_t>(argument));
    });
  }

  void backward(const Input& gradient, const Maybe<Input>& saved, const Output& out) {
    run([&]<class T>(SegmentOp<T>& op) {
      op.backward(elements_of<const T>(gradient), elements_of<const T>(saved), elements_of<T>(out));
    });
  }

  void weights_backward(const Input& gradient, const Output& out) {
    run([&]<class T>(SegmentOp<T>& op) {
      op.weights_backward(elements_of<const T>(gradient), elements_of<T>(out));
    });
  }

  // Returns the rows and their gradients, as bytes.
  std::pair<Bytes, Bytes> rows_backward(const Input& gradient, const Maybe<Input>& saved,
                                        size_t width) {
    std::pair<Bytes, Bytes> result;
    run([&]<class T>(SegmentOp<T>& op) {
      op.rows_backward(
          elements_of<const T>(gradient), elements_of<const T>(saved), [&](size_t rows) {
            const nb::gil_scoped_acquire gil;
            result = {empty_bytes(rows * sizeof(int64_t)), empty_bytes(rows * width * sizeof(T))};
            return std::pair(reinterpret_cast<int64_t*>(result.first.data()),
                             reinterpret_cast<T*>(result.second.data()));
          });
    });
    return result;
  }

  void update(const Input& gradient, const Maybe<Input>& saved, Optimizer optimizer,
              const Output& table, double learning_rate, const Maybe<Output>& squares,
              const Maybe<Output>& means, int64_t step, double beta1, double beta2,
              double epsilon) {
    run([&]<class T>(SegmentOp<T>& op) {
      op.update(elements_of<const T>(gradient), elements_of<const T>(saved),
                {optimizer, matrix_of<T>(table), learning_rate, elements_of<T>(squares),
                 elements_of<T>(means), step, beta1, beta2, epsilon});
    });
  }

 private:
  template <class Pass>
  void run(const Pass& pass) {
    const nb::gil_scoped_release released;
    std::visit([&](const auto& op) { pass(*op); }, op_);
  }

  std::shared_ptr<const Context> context_;
  std::variant<std::unique_ptr<SegmentOp<float>>, std::unique_ptr<SegmentOp<double>>> op_;
};

// Returns HistogramBin records, as bytes.
Bytes histogram(const Input& bins, size_t bin_count, const Input& gradients,
                const Maybe<Input>& hessians, const Maybe<Input>& rows, int threads) {
  const std::vector<HistogramBin> sums = [&] {
    const nb::gil_scoped_release released;
    return gradient_histogram(*context_for(threads), matrix_of<const uint8_t>(bins), bin_count,
                              elements_of<const float>(gradients),
                              elements_of<const float>(hessians), indices_of(rows));
  }();
  Bytes out = empty_bytes(sums.size() * sizeof(HistogramBin));
  if (!sums.empty()) std::memcpy(out.data(), sums.data(), out.size());
  return out;
}

}  // namespace

void bind_ops(nb::module_& module) {
  nb::enum_<Reducer>(module, "Reducer")
      .value("sum", Reducer::kSum)
      .value("weighted_sum", Reducer::kWeightedSum)
      .value("mean", Reducer::kMean)
      .value("max", Reducer::kMax)
      .value("min", Reducer::kMin)
      .value("logsumexp", Reducer::kLogSumExp)
      .value("logmeanexp", Reducer::kLogMeanExp);
  nb::enum_<Segments::Kind>(module, "SegmentKind")
      .value("offsets", Segments::Kind::kOffsets)
      .value("lengths", Segments::Kind::kLengths)
      .value("ids", Segments::Kind::kIds)
      .value("equal", Segments::Kind::kEqual);
  nb::enum_<Optimizer>(module, "Optimizer")
      .value("sgd", Optimizer::kSgd)
      .value("adagrad", Optimizer::kAdagrad)
      .value("adam", Optimizer::kAdam);

  // No conversion anywhere: a converted copy would die with the call, or swallow what is written.
  const auto exact = nb::arg().noconvert();
  const auto maybe = nb::arg().noconvert().none();
  const auto any = nb::arg().none();
  nb::class_<AnyReduction>(module, "Reduction")
      .def(nb::init<Reducer, const Input&, Segments::Kind, const Maybe<Input>&, Maybe<size_t>,
                    const Maybe<Input>&, const Maybe<Input>&, Maybe<int64_t>, int,
                    const DeviceChoice&>(),
           exact, exact, exact, maybe, any, maybe, maybe, any, any, any)
      .def_prop_ro("segments", &AnyReduction::segments)
      .def("adopt", &AnyReduction::adopt, exact, exact)
      .def("forward", &AnyReduction::forward, exact, maybe, maybe)
      .def("backward", &AnyReduction::backward, exact, maybe, exact)
      .def("weights_backward", &AnyReduction::weights_backward, exact, exact)
      .def("rows_backward", &AnyReduction::rows_backward, exact, maybe, exact)
      .def("update", &AnyReduction::update, exact, maybe, exact, exact, any, maybe, maybe, any, any,
           any, any);
  module.def("saved_shape", [](Reducer reducer) {
    const kernels::ReducerTraits traits = kernels::segment_kernels<float>(reducer)->traits;
    return std::pair(traits.saved_fields, traits.saved_width(0));
  });
  module.def("empty_bytes", empty_bytes);
  module.def(
      "advise_huge_pages",
      [](const Output& array) { advise_huge_pages(array.data(), array.nbytes()); }, exact);
  module.def("gradient_histogram", histogram, exact, exact, exact, maybe, maybe, any);
}

}  // namespace gradfold::python

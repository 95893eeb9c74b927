#include "gradfold/conv.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include "bindings.h"

namespace gradfold::python {
namespace {

using Pair = std::array<size_t, 2>;
using In = Array<const float>;

ops::Tensor4 tensor_of(const In& array) {
  if (array.ndim() != 4) throw nb::value_error("images and weights have 4 dimensions");
  return {span_of(array), {array.shape(0), array.shape(1), array.shape(2), array.shape(3)}};
}

// A convolution, and the arrays that it views, which it keeps alive.
struct HeldConv {
  HeldConv(bool is_transposed, const In& input, const In& weight, const In& bias, Pair stride,
           std::array<int64_t, 4> padding, Pair dilation, size_t groups, Pair output_padding,
           std::optional<Pair> output_size, std::optional<size_t> shared_by, bool winograd)
      : transposed(is_transposed),
        arrays{input, weight, bias},
        conv{
            tensor_of(input),
            tensor_of(weight),
            span_of(bias),
            {stride, padding, dilation, groups, output_padding, output_size, shared_by, winograd}} {
  }

  bool transposed;
  std::array<In, 3> arrays;
  ops::Conv conv;
};

}  // namespace

void bind_conv(nb::module_& module) {
  nb::class_<HeldConv>(module, "Conv")
      .def(nb::init<bool, const In&, const In&, const In&, Pair, std::array<int64_t, 4>, Pair,
                    size_t, Pair, std::optional<Pair>, std::optional<size_t>, bool>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def_prop_ro(
          "shape",
          [](const HeldConv& held) {
            return (held.transposed ? ops::conv_transpose2d_shape : ops::conv2d_shape)(held.conv);
          })
      .def("forward",
           [](const HeldConv& held, const Array<float>& out, int threads) {
             const nb::gil_scoped_release released;
             (held.transposed ? ops::conv_transpose2d : ops::conv2d)(InterruptibleContext(threads),
                                                                     held.conv, span_of(out));
           })
      .def("backward", [](const HeldConv& held, const In& gradient, const Array<float>& input,
                          const Array<float>& weight, const Array<float>& bias, int threads) {
        const nb::gil_scoped_release released;
        (held.transposed ? ops::conv_transpose2d_backward : ops::conv2d_backward)(
            InterruptibleContext(threads), held.conv, span_of(gradient),
            {span_of(input), span_of(weight), span_of(bias)});
      });
}

}  // namespace gradfold::python

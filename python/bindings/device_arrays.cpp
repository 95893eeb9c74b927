// Arrays in a device's memory, which arrive as DLPack capsules.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "bindings.h"
#include "core/fail.h"
#include "model/explanation.h"
#include "model/model_state.h"
#include "ops/device_kernels.h"
#include "table/device_matrix.h"
#include "table/table_access.h"

namespace gradfold::python {
namespace {

using Foreign = nb::ndarray<nb::ro>;
using Packed = nb::ndarray<nb::c_contig>;
using MaybePacked = std::optional<Packed>;

std::shared_ptr<Device> device_named(const std::string& name) { return open_device({name, ""}); }

// An array was exported to the device's compute stream, so it is ready when that has drained.
std::shared_ptr<Device> when_ready(const std::string& name) {
  const std::shared_ptr<Device> device = device_named(name);
  const nb::gil_scoped_release released;
  const std::lock_guard lock(device->busy);
  device->queue().finish();
  return device;
}

DeviceArray array_of(const Foreign& array, const std::string& device) {
  using enum Storage;
  using enum nb::dlpack::dtype_code;
  static const std::map<std::pair<nb::dlpack::dtype_code, int>, Storage> storages{
      {{Float, 16}, kFloat16}, {{Float, 32}, kFloat32}, {{Float, 64}, kFloat64},
      {{Int, 8}, kInt8},       {{Int, 16}, kInt16},     {{Int, 32}, kInt32},
      {{Int, 64}, kInt64},     {{UInt, 8}, kUint8},     {{UInt, 16}, kUint16},
      {{UInt, 32}, kUint32},   {{UInt, 64}, kUint64},   {{Bool, 8}, kUint8}};
  const auto storage =
      storages.find({static_cast<nb::dlpack::dtype_code>(array.dtype().code), array.dtype().bits});
  if (storage == storages.end())
    fail_usage("an array on {} has a type that cannot be read; convert it to float32", device);
  if (array.ndim() != 1 && array.ndim() != 2)
    fail_usage("an array on {} has {} dimensions, not 1 or 2", device, array.ndim());
  const bool is_matrix = array.ndim() == 2;
  return {.device = when_ready(device),
          .data = static_cast<const char*>(array.data()),
          .storage = storage->second,
          .value_bytes = array.itemsize(),
          .rows = array.shape(0),
          .columns = is_matrix ? array.shape(1) : 1,
          .row_step = array.stride(0),
          .column_step = is_matrix ? array.stride(1) : 1,
          .owner = std::make_shared<const Foreign>(array)};
}

void add_matrix(HeldTable& held, const std::vector<std::string>& names, const Foreign& array,
                const std::string& device) {
  const ColumnType type =
      array.dtype() == nb::dtype<bool>() ? ColumnType::kBoolean : ColumnType::kNumber;
  add_columns(held.table, device_columns(array_of(array, device), names, type));
  held.device = device;
}

nb::ndarray<nb::numpy> copy_to_host(const Foreign& array, const std::string& device) {
  auto* matrix = new DeviceMatrix(array_of(array, device));
  const nb::capsule owner(matrix,
                          [](void* held) noexcept { delete static_cast<DeviceMatrix*>(held); });
  const std::array shape{matrix->rows, matrix->columns};
  const void* values = array.size() > 0 ? matrix->on_host(matrix->data) : matrix;
  matrix->owner.reset();
  return {const_cast<void*>(values), array.ndim(), shape.data(), owner,
          array.stride_ptr(),        array.dtype()};
}

// `out` must be on the table's device, which must also be the chosen one.
ResultPlace destination(const HeldTable& held, const Packed& out, size_t width) {
  if (out.dtype() != nb::dtype<double>() || out.size() != held.table.rows() * width)
    fail_usage("the array for the results has the wrong type or size");
  when_ready(held.device);
  return {static_cast<double*>(out.data()), true};
}

void predict_there(const Model& model, const HeldTable& held, bool raw, int threads,
                   const DeviceChoice& device, const Packed& out) {
  const Output output = raw ? Output::kRaw : Output::kValue;
  const ResultPlace place = destination(held, out, model.outputs(output));
  const nb::gil_scoped_release released;
  predict_into(InterruptibleContext(threads, device), model, held.table, output, place);
}

void explain_there(const Model& model, const HeldTable& held, int threads,
                   const DeviceChoice& device, const Packed& out) {
  const std::vector<uint32_t> features = all_features(model);
  const ResultPlace place =
      destination(held, out, model.outputs(Output::kRaw) * (features.size() + 1));
  const nb::gil_scoped_release released;
  explain_into(InterruptibleContext(threads, device), model, held.table, features, place);
}

template <class T>
T* data_of(const MaybePacked& array) {
  return array && array->size() > 0 ? static_cast<T*>(array->data()) : nullptr;
}

// A reduction of arrays that are on a device, as on_device::SlotBatch describes them. The caller
// has checked every index. Each pass is launched on the caller's stream, and does not wait.
class ResidentReduction {
 public:
  ResidentReduction(const std::string& device, ops::Reducer reducer, Packed values, size_t slots,
                    Packed offsets, MaybePacked rows, MaybePacked weights, MaybePacked positions)
      : device_(device_named(device)),
        reducer_(reducer),
        values_(std::move(values)),
        slots_(slots),
        offsets_(std::move(offsets)),
        rows_(std::move(rows)),
        weights_(std::move(weights)),
        positions_(std::move(positions)) {}

  void forward(uintptr_t stream, const Packed& out, const MaybePacked& saved, const Packed& tiles) {
    launch(stream, {&out}, [&]<class T>(const on_device::SlotBatch<T>& batch) {
      using State = typename on_device::SlotBatch<T>::State;
      return on_device::ReduceKernel<T>{batch, data_of<T>(out), nullptr, data_of<T>(saved),
                                        data_of<State>(tiles)};
    });
  }

  // Writes each slot's gradient to the row that it read, or with `by_slot` to its own.
  void spread(uintptr_t stream, const Packed& gradient, const Packed& saved, const Packed& out,
              bool by_slot) {
    launch(stream, {&gradient, &out}, [&]<class T>(const on_device::SlotBatch<T>& batch) {
      return on_device::SpreadKernel<T>{batch, data_of<T>(gradient), data_of<T>(saved),
                                        data_of<T>(out), by_slot ? nullptr : batch.rows};
    });
  }

  void weigh(uintptr_t stream, const Packed& gradient, const Packed& out) {
    launch(stream, {}, [&]<class T>(const on_device::SlotBatch<T>& batch) {
      return on_device::WeightKernel<T>{batch, data_of<T>(gradient), data_of<T>(out)};
    });
  }

 private:
  // `others` are the arrays besides the values whose rows are read or written in packs.
  template <class KernelOf>
  void launch(uintptr_t stream, std::initializer_list<const Packed*> others,
              const KernelOf& kernel_of) {
    const size_t width = values_.shape(1);
    uintptr_t bits = reinterpret_cast<uintptr_t>(values_.data()) | width * values_.itemsize();
    for (const Packed* array : others) bits |= reinterpret_cast<uintptr_t>(array->data());
    const auto as = [&]<class T>(T /*type*/) {
      const on_device::SlotBatch<T> batch{reducer_,
                                          width,
                                          bits % 16 == 0,
                                          0,
                                          slots_,
                                          offsets_.size() - 1,
                                          data_of<uint64_t>(offsets_),
                                          nullptr,
                                          data_of<T>(values_),
                                          data_of<uint32_t>(rows_),
                                          data_of<T>(weights_),
                                          data_of<uint32_t>(positions_)};
      on_device::launch(*device_, kernel_of(batch), stream);
    };
    values_.itemsize() == 4 ? as(float{}) : as(double{});
  }

  std::shared_ptr<Device> device_;
  ops::Reducer reducer_;
  Packed values_;  // (rows, width)
  size_t slots_;
  Packed offsets_;
  MaybePacked rows_;
  MaybePacked weights_;
  MaybePacked positions_;
};

}  // namespace

void bind_device_arrays(nb::module_& module) {
  const auto any = nb::arg();
  const auto exact = nb::arg().noconvert();
  const auto maybe = nb::arg().noconvert().none();
  module.def("compute_stream",
             [](const std::string& name) { return device_named(name)->queue().compute_stream(); });
  module.def("add_device_matrix", add_matrix, any, any, exact, any);
  module.def("copy_to_host", copy_to_host, exact, any);
  module.def("predict_there", predict_there, any, any, any, any, any, exact);
  module.def("explain_there", explain_there, any, any, any, any, exact);
  module.attr("tile_slots") = on_device::kTileSlots;
  nb::class_<ResidentReduction>(module, "ResidentReduction")
      .def(nb::init<const std::string&, ops::Reducer, Packed, size_t, Packed, MaybePacked,
                    MaybePacked, MaybePacked>(),
           any, any, exact, any, exact, maybe, maybe, maybe)
      .def("forward", &ResidentReduction::forward, any, exact, maybe, exact)
      .def("spread", &ResidentReduction::spread, any, exact, exact, exact, any)
      .def("weigh", &ResidentReduction::weigh, any, exact, exact);
}

}  // namespace gradfold::python

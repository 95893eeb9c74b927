#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "bindings.h"
#include "cli/cli.h"
#include "core/fail.h"
#include "core/internals.h"
#include "core/platform/cpu_limits.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "device/plugins.h"
#include "io/text_table.h"
#include "options/declarations.h"

namespace gradfold::python {
namespace {

constexpr double kSecondsBetweenSignalChecks = 0.05;

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A path in the message need not be UTF-8.
    const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(error.kind() == Error::Kind::kFile     ? PyExc_OSError
                    : error.kind() == Error::Kind::kDevice ? PyExc_RuntimeError
                                                           : PyExc_ValueError,
                    message.ptr());
  }
}

// Paths and names need not be UTF-8, so they cross as bytes.
nb::bytes as_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

nb::list as_bytes(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(as_bytes(text));
  return list;
}

Sheet call_sheet_reader(const nb::callable& read_sheet, const SheetRequest& request) {
  const nb::object name = request.name ? nb::object(as_bytes(*request.name)) : nb::none();
  const nb::object sheet = read_sheet(as_bytes(request.file), name, as_bytes(request.columns),
                                      request.wants_percentages);
  return {nb::cast<std::string>(sheet[0]), as_string(nb::cast<nb::bytes>(sheet[1])),
          nb::cast<std::vector<std::string>>(sheet[2]),
          as_strings(nb::cast<std::vector<nb::bytes>>(sheet[3]))};
}

// Returns the table and the notes of the sheet's reader, or None if the path is no workbook's.
nb::object read_workbook(const nb::bytes& path, const nb::callable& read_sheet, int threads) {
  if (!find_workbook(as_string(path))) return nb::none();
  std::vector<std::string> notes;
  const SheetReader reader = [&](const SheetRequest& request) {
    Sheet sheet = call_sheet_reader(read_sheet, request);
    notes = sheet.notes;
    return sheet;
  };
  const InterruptibleContext context(threads);
  HeldTable held{TextTable(context, {as_string(path)}, {}, false, reader).read(), {}};
  return nb::make_tuple(std::move(held), as_bytes(notes));
}

// The command prints Python's error as one line.
template <class Call>
auto without_traceback(const Call& call) {
  try {
    return call();
  } catch (const nb::python_error& error) {
    const nb::object message = nb::steal(PyUnicode_EncodeFSDefault(nb::str(error.value()).ptr()));
    if (!message.is_valid()) throw nb::python_error();
    fail("{}", as_string(nb::cast<nb::bytes>(message)));
  }
}

int run_command(const std::vector<nb::bytes>& arguments, const nb::callable& read_arrow_files,
                const nb::callable& read_sheet) {
  const auto arrow = [&](const std::vector<std::string>& paths) {
    // Arrow's buffers are owned by the columns, so the table needs no Python object kept alive.
    const nb::object held = without_traceback([&] { return read_arrow_files(as_bytes(paths)); });
    return std::pair(nb::cast<const HeldTable&>(held[0]).table,
                     nb::cast<std::vector<size_t>>(held[1]));
  };
  const auto sheet = [&](const SheetRequest& request) {
    return without_traceback([&] { return call_sheet_reader(read_sheet, request); });
  };
  return cli::run(as_strings(arguments), {arrow, sheet});
}

}  // namespace

std::shared_ptr<Device> open_device(const DeviceChoice& choice) {
  const auto& [name, memory] = choice;
  if (name == "cpu" && memory.empty()) return nullptr;
  static std::mutex mutex;
  // Never freed, since a device's runtime may be gone by the time that the process exits.
  static auto& opened = *new std::map<DeviceChoice, std::shared_ptr<Device>>;
  const std::lock_guard lock(mutex);
  if (!opened.contains(choice)) {
    Context context(1);
    context.use_device(name, memory.empty() ? 0 : parse_bytes(memory, "device_memory"));
    opened[choice] = Internals::device(context);
  }
  return opened[choice];
}

void choose_device(Context& context, const DeviceChoice& choice) {
  Internals::device(context) = open_device(choice);
}

InterruptibleContext::InterruptibleContext(int threads, const DeviceChoice& device)
    : Context(threads) {
  choose_device(*this, device);
  should_cancel = [since_check = Stopwatch()]() mutable {
    if (since_check.seconds() < kSecondsBetweenSignalChecks) return false;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    since_check = Stopwatch();
    return false;
  };
}

NB_MODULE(_core, module) {
  // PyTorch's autograd graph may hold a reduction past the interpreter's end, which is no leak.
  nanobind::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.attr("version") = GRADFOLD_VERSION;
  module.def("usable_cores", usable_cores);
  module.def("choice_name", [](const std::string& option, const std::string& name) {
    return options_as_text(parse_options({{option, name}})).at(option);
  });
  module.def("suggest", [](const std::string& name, const std::vector<std::string>& known) {
    return suggest(name, known);
  });
  module.def("devices", [] {
    std::vector<std::tuple<std::string, bool, std::string>> listed;
    for (const DeviceReport& device : list_devices())
      listed.emplace_back(device.name, device.usable, device.description);
    return listed;
  });
  module.def("read_workbook", read_workbook);
  module.def("run_command", run_command);
  bind_ops(module);
  bind_graph_ops(module);
  bind_table(module);
  bind_model(module);
  bind_fit(module);
  bind_stepper(module);
  bind_lightgbm(module);
  bind_net(module);
  bind_conv(module);
  bind_device_arrays(module);
}

}  // namespace gradfold::python

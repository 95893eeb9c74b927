#include <filesystem>
#include <set>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/outputs.h"
#include "core/fail.h"
#include "core/platform/files.h"
#include "core/platform/overwrites.h"
#include "core/text.h"
#include "io/images/array_files.h"
#include "io/images/pictures.h"
#include "model/model_state.h"
#include "model/net_model.h"
#include "table/table_access.h"

namespace gradfold::cli {
namespace {

namespace fs = std::filesystem;

void write_npy(const std::string& path, Shape shape, std::vector<float>& values,
               const NetReading& reading) {
  for (float& value : values) value = static_cast<float>(value * reading.scale + reading.offset);
  std::vector<size_t> axes{values.size() / shape.size(), shape.channels, shape.height, shape.width};
  if (shape.channels == 1) axes.erase(axes.begin() + 1);
  OutputFile file(path);
  file.write(npy_header(axes));
  file.write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
  file.commit();
}

// Where each predicted picture goes: under its input's file name, or its number if it has none.
std::vector<fs::path> picture_paths(const Request& request, const Images& inputs) {
  std::vector<fs::path> paths;
  std::vector<OutputName> outputs;
  std::set<fs::path> taken;
  for (size_t index = 0; index < inputs.count; ++index) {
    fs::path name = inputs.files.empty()
                        ? fmt::format("{:0{}}", index, std::to_string(inputs.count - 1).size())
                        : inputs.files[index];
    name.replace_extension(".png");
    while (!taken.insert(name).second) name.replace_extension(fmt::format(".{}.png", index));
    paths.push_back(request.output / name);
    outputs.push_back({"a predicted picture", paths.back().string()});
  }
  check_overwrites(input_files(request), outputs);
  return paths;
}

// `values` are (pictures, channels, height, width), from 0 to 1.
void write_pictures(const Context& context, const std::vector<fs::path>& paths, Shape shape,
                    const std::vector<float>& values) {
  if (shape.channels != 1 && shape.channels != 3)
    fail_usage("a PNG cannot hold {} channels; name an .npy file with -o", shape.channels);
  for (const fs::path& path : paths) {
    std::error_code problem;
    fs::create_directories(path.parent_path(), problem);
    if (problem)
      fail_file("cannot make the folder {}: {}", path.parent_path().string(), problem.message());
  }
  for_each_task(context, paths.size(), [&](size_t index, size_t) {
    write_file(paths[index].string(), encode_png(picture_of(shape, &values[index * shape.size()])));
  });
}

}  // namespace

void predict_images(const Context& context, const Model& model, const Request& request) {
  if (request.output.empty())
    fail_usage("this model predicts images; name a folder or an .npy file for them with -o");
  const ModelState& state = state_of(model);
  const Table table =
      Input(context, request, request.files, {request.options, &state.schema}).table;
  std::vector<float> values = predict_outputs(context, state.net->network, state.net->reading,
                                              state.schema, table, RowSet(table.rows()), {});
  if (request.output.ends_with(".npy")) {
    write_npy(request.output, state.schema.target.shape, values, state.net->reading);
  } else {
    write_pictures(context, picture_paths(request, *column_at(table, 0).images()),
                   state.schema.target.shape, values);
  }
  note(context, fmt::format("wrote {} to {}", count_of(table.rows(), "image"), request.output));
  if (request.json) print_json({{"rows", table.rows()}}, &request.stopwatch);
}

}  // namespace gradfold::cli

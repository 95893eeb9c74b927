#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/cli.h"
#include "core/stopwatch.h"
#include "train/fit.h"

namespace gradfold::cli {

// A parsed command line. All commands use `options`, and only `train` the rest of the FitRequest.
struct Request : FitRequest {
  std::string model;
  std::vector<std::string> files;
  std::vector<std::string> keep;
  std::string output;
  bool output_is_last_file = false;  // not named by -o, so it may be meant as an input
  std::string format;
  std::vector<std::string> valid;
  std::string labels;
  std::vector<std::string> valid_labels;
  int threads = 0;
  std::string device = "cpu";
  std::string device_memory;
  std::optional<int> folds;
  double worker_timeout = 600;
  bool raw = false;
  std::optional<double> interval;  // its coverage
  bool explain = false;
  bool interactions = false;
  bool leaves = false;
  bool quantised = false;
  bool shuffle = false;
  bool interleave = false;
  bool quiet = false;
  bool json = false;
  PythonReaders readers;
  Stopwatch stopwatch;
};

using Command = void (*)(Context& context, const Request& request);

// Fills `request` and returns the command to run, or null once help or the version is printed.
Command parse_arguments(const std::vector<std::string>& arguments, Request& request);

void train_command(Context& context, const Request& request);
void predict_command(Context& context, const Request& request);
void eval_command(Context& context, const Request& request);
void inspect_command(Context& context, const Request& request);
void export_command(Context& context, const Request& request);
void import_command(Context& context, const Request& request);
void devices_command(Context& context, const Request& request);
void convert_command(Context& context, const Request& request);

// `predict` for a net that makes images: writes an .npy file, or else a folder of PNG files.
void predict_images(const Context& context, const Model& model, const Request& request);

}  // namespace gradfold::cli

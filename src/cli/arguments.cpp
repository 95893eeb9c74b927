#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "cli/console.h"
#include "core/fail.h"
#include "core/text.h"
#include "options/declarations.h"

namespace gradfold::cli {
namespace {

std::string flag_of(std::string_view name) {
  std::string flag = "--" + std::string(name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

const char* group_of(const DeclaredOption& option) {
  if (option.families == kChessNets) return "Chess options";
  if ((option.families & kTrees) == 0) return "Network options";
  return option.scope == OptionScope::kData ? "Data options"
         : option.families == kTrees        ? "Tree options"
                                            : "Model options";
}

void add_declared(CLI::App& command, const DeclaredOption& option, FitSpec& options) {
  const std::string flags =
      flag_of(option.name) + (option.alias.empty() ? "" : "," + flag_of(option.alias));
  std::string help(option.help);
  if (!option.choices.empty()) help += " (" + describe_values(option) + ")";
  if (!option.default_text().empty()) help += fmt::format(" [{}]", option.default_text());
  const bool list = option.type == OptionType::kList;
  const auto set = [&options, name = option.name, list](const CLI::results_t& values) {
    set_option(options, name, list ? join(values, ",") : values.back());
    return true;
  };
  constexpr std::array kValueNames{"N", "X", "TEXT", "A,B"};
  if (option.type == OptionType::kFlag) {
    const auto set_flag = [&options, name = option.name](int64_t count) {
      set_option(options, name, count > 0);
    };
    command.add_flag_function(flags, set_flag, std::string(option.help))->group(group_of(option));
    return;
  }
  command.add_option(flags, set, help)
      ->type_name(option.is_size ? "SIZE" : kValueNames[static_cast<size_t>(option.type)])
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->group(group_of(option));
}

class Parser {
 public:
  explicit Parser(Request& request) : request_(request) {
    app_.set_version_flag("--version", "gradfold " GRADFOLD_VERSION);
    app_.get_formatter()->column_width(34);
    app_.allow_extras();
    app_.require_subcommand(0, 1);

    CLI::App& train =
        add("train", "Train a model on a table, images or chess positions", train_command);
    train
        .add_option("data", request.files,
                    "Files of one table, images, or files of positions; - is standard input")
        ->required();
    add_output(train, "The model file to write; it may be left out with --cv");
    train.add_option("--cv", request.folds,
                     "First cross-validate trees on this many folds, by --group or by class");
    add_device(train);
    train
        .add_option("--worker-timeout", request.worker_timeout,
                    "Under mpirun, the seconds to wait for a silent rank [600]")
        ->check(CLI::PositiveNumber);
    train
        .add_option("--valid", request.valid,
                    "Data to score after each round or epoch; may be repeated")
        ->allow_extra_args(false);
    add_labels(train);
    train.add_option("--valid-labels", request.valid_labels, "The same for each --valid")
        ->allow_extra_args(false);
    for (const DeclaredOption& option : declared_options())
      add_declared(train, option, request.options);

    CLI::App& predict = add("predict", "Write a model's predictions as CSV", predict_command);
    add_model_and_data(predict);
    add_output(predict, "The file to write in place of standard output");
    predict.add_flag("--raw", request.raw, "Write the scores before the link function");
    CLI::Option* explain = predict.add_flag("--explain", request.explain,
                                            "Add each feature's SHAP value, on the raw scale");
    CLI::Option* interactions =
        predict
            .add_flag("--interactions", request.interactions,
                      "Add the SHAP interaction value of each pair of features")
            ->excludes(explain);
    CLI::Option* leaves =
        predict
            .add_flag("--leaves", request.leaves, "Add the leaf that the row reaches in each tree")
            ->excludes(explain, interactions);
    predict
        .add_option("--interval", request.interval,
                    "Add the ends of an interval that holds this fraction of targets, such as 0.9")
        ->excludes(explain, interactions, leaves, "--raw");
    add_device(predict);
    predict.add_flag("--quantised", request.quantised,
                     "For a chess net, the integer values that an engine gets from its export");
    predict.add_option("--keep", request.keep, "Columns to copy to the output")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("A,B");
    add_options(predict, {"init_score"});
    add_group(predict, "reading");

    CLI::App& eval = add("eval", "Score a model on data that holds the target", eval_command);
    add_model_and_data(eval);
    add_options(eval, {"target", "weight", "group", "init_score", "metric", "eval_at", "alpha",
                       "wdl", "eval_scale", "loss_power"});
    add_group(eval, "reading");
    add_group(eval, "filters");
    add_labels(eval);
    add_device(eval);

    CLI::App& inspect =
        add("inspect", "Describe a model, a preset, or data as it would be read", inspect_command);
    inspect.add_option("file", request.files, "A model, data files or a preset's name")->required();
    add_net(inspect, "For positions, the net whose buckets are counted [nnue-pairwise]");
    add_options(inspect, {"drop", "categorical"});
    add_group(inspect, "reading");

    CLI::App& exporter = add("export", "Write a model in another library's format", export_command);
    exporter.add_option("model", request.model, "A model file")->required();
    exporter
        .add_option("--to", request.format,
                    "lightgbm, onnx, onnx-columns, onnx64, onnx-sparse, nnue, bullet or raw")
        ->required();
    add_net(exporter, "A TOML file that gives the layout of --to raw");
    add_options(exporter, {"init_score", "na"});
    add_output(exporter, "The file to write")->required();

    CLI::App& importer =
        add("import", "Turn another library's model into a Gradfold model", import_command);
    importer
        .add_option("model", request.model,
                    "LightGBM text, XGBoost JSON or UBJSON, or a net of Stockfish's or bullet's")
        ->required();
    add_net(importer, "The preset or TOML file that gives the shape of a net of bullet's");
    add_output(importer, "The model file to write")->required();

    CLI::App& convert = add("convert", "Write chess positions in another format", convert_command);
    convert
        .add_option("files", request.files,
                    "The files or folders to read, and last a new one to write")
        ->required();
    add_output(convert, "The file to write, if it is not the last or exists already");
    convert.add_option(
        "--to", request.format,
        "binpack, bin, plain, viri, marlin, bullet, bullet-text or fen [by the name]");
    CLI::Option* shuffle =
        convert.add_flag("--shuffle", request.shuffle, "Put all positions in a random order");
    convert
        .add_flag("--interleave", request.interleave,
                  "Merge the files at random, and keep the order of each")
        ->excludes(shuffle);
    add_options(convert, {"random_state", "shuffle_buffer"});
    add_group(convert, "filters");

    add("devices", "List the devices, and say why any cannot be used", devices_command);
  }

  Command parse(const std::vector<std::string>& arguments) {
    std::string problem;
    try {
      app_.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::CallForVersion& version) {
      print(fmt::format("{}\n", version.what()));
      return nullptr;
    } catch (const CLI::Success&) {
      print(app_.help());
      return nullptr;
    } catch (const CLI::ParseError& error) {
      problem = error.what();
    }
    // A misspelt flag is the likelier cause of whatever else went wrong.
    if (app_.get_subcommands().empty()) refuse_command(arguments);
    const CLI::App& chosen = *app_.get_subcommands().front();
    refuse_extras(chosen);
    if (!problem.empty()) fail_usage("{}; see 'gradfold {} --help'", problem, chosen.get_name());
    if (chosen.get_name() == "train" && request_.output.empty() && !request_.folds)
      fail_usage("--output is required; see 'gradfold train --help'");
    if (chosen.get_name() == "convert" && request_.output.empty()) {
      if (request_.files.size() < 2) fail_usage("convert needs a file to read and one to write");
      request_.output = request_.files.back();
      request_.files.pop_back();
      request_.output_is_last_file = true;
    }
    return commands_.at(chosen.get_name());
  }

 private:
  CLI::App& add(const std::string& name, const std::string& help, Command command) {
    commands_[name] = command;
    CLI::App& added = *app_.add_subcommand(name, help);
    added.add_option("--threads,--n-jobs", request_.threads, "Threads to use [all usable cores]");
    added.add_flag("-q,--quiet", request_.quiet, "Print no progress and no notes");
    added.add_flag("--json", request_.json, "Print the result as one JSON object");
    return added;
  }

  CLI::Option* add_output(CLI::App& command, const std::string& help) {
    return command.add_option("-o,--output", request_.output, help);
  }

  void add_net(CLI::App& command, const std::string& help) {
    command.add_option_function<std::string>(
        "--net", [this](const std::string& net) { request_.options.sources.net = net; }, help);
  }

  void add_model_and_data(CLI::App& command) {
    command.add_option("model", request_.model, "A model file")->required();
    command
        .add_option("data", request_.files, "A table with the model's columns, images or positions")
        ->required();
  }

  void add_options(CLI::App& command, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names)
      add_declared(command, find_option(name), request_.options);
  }

  void add_group(CLI::App& command, std::string_view group) {
    for (const DeclaredOption& option : declared_options()) {
      if (option.group == group) add_declared(command, option, request_.options);
    }
  }

  void add_device(CLI::App& command) {
    command.add_option("--device", request_.device,
                       "cpu, sycl or cuda, with an optional number as in cuda:1 [cpu]");
    command.add_option("--device-memory", request_.device_memory,
                       "The most to hold there, such as 2G; larger data is streamed");
  }

  void add_labels(CLI::App& command) {
    command.add_option("--labels", request_.labels, "The images' labels, as IDX or .npy");
  }

  [[noreturn]] void refuse_command(const std::vector<std::string>& arguments) const {
    std::vector<std::string> names;
    for (const auto& [name, command] : commands_) names.push_back(name);
    if (arguments.empty()) fail_usage("give a command ({}), or --help", join(names, ", "));
    fail_usage("unknown command {}; {}", quote(arguments.front()),
               suggest(arguments.front(), names));
  }

  void refuse_extras(const CLI::App& command) const {
    const std::vector<std::string> extras = app_.remaining(true);
    for (const std::string& extra : extras) {
      if (!extra.starts_with("-") || extra == "--") continue;
      std::vector<std::string> flags;
      for (const CLI::Option* option : command.get_options()) {
        for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
      }
      const std::string flag = extra.substr(0, extra.find('='));
      fail_usage("unknown flag {}; {}", quote(flag), suggest(flag, flags));
    }
    for (const std::string& extra : extras) {
      if (extra == "--") continue;
      fail_usage("unexpected argument {}; see 'gradfold {} --help'", quote(extra),
                 command.get_name());
    }
  }

  Request& request_;
  CLI::App app_{"Gradfold trains boosted trees and small networks on the CPU.", "gradfold"};
  std::map<std::string, Command> commands_;
};

}  // namespace

Command parse_arguments(const std::vector<std::string>& arguments, Request& request) {
  return Parser(request).parse(arguments);
}

}  // namespace gradfold::cli

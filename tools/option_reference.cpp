// Writes docs/options.md from the option declarations, or with --check compares it with them.

#include <iostream>

#include "core/fail.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "options/option_specs.h"

namespace gradfold {
namespace {

std::string families_of(const OptionSpec& spec) {
  std::vector<std::string> names;
  if ((spec.families & kTrees) != 0) names.emplace_back("trees");
  if ((spec.families & kNets) != 0) names.emplace_back("nets");
  if ((spec.families & kChessNets) != 0) names.emplace_back("chess");
  return join(names, ", ");
}

std::string section(OptionScope scope, std::string_view title, std::string_view introduction) {
  std::string text = fmt::format(
      "\n## {}\n\n{}\n\n| Option | For | Values | Default | Meaning |\n|---|---|---|---|---|\n",
      title, introduction);
  for (const OptionSpec& spec : option_specs()) {
    if (spec.scope != scope) continue;
    const auto code = [](std::string_view word, std::string_view before) {
      return word.empty() ? std::string() : fmt::format("{}`{}`", before, word);
    };
    text +=
        fmt::format("| `{}`{} | {} | {} | {} | {} |\n", spec.name, code(spec.alias, " or "),
                    families_of(spec), describe_values(spec), code(spec.fallback, ""), spec.help);
  }
  return text;
}

std::string page() {
  return "# Options\n\n"
         "<!-- Written by `make docs` from src/options/option_specs.cpp. -->\n\n"
         "C++ and Python use these names. The command uses them with dashes, as in "
         "`--num-leaves`.\n"
         "The thread count is `--threads`, `n_jobs` in Python and the `Context`'s argument in "
         "C++.\nUnder For, nets are networks on tables, images or batches, and chess those on "
         "positions.\n" +
         section(OptionScope::kModel, "Model options",
                 "These shape the model, and are stored in its file.") +
         section(OptionScope::kData, "Data options",
                 "These say what to read and how. What they decide is stored as the schema or the "
                 "graph.") +
         section(OptionScope::kRun, "Run options",
                 "These never change the model, and are never stored.");
}

}  // namespace
}  // namespace gradfold

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) != "--check") {
    gradfold::write_file(arguments[0], gradfold::page());
  } else if (gradfold::read_file(arguments.at(1)) != gradfold::page()) {
    gradfold::fail("{} is out of date; run make docs", arguments[1]);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

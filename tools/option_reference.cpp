// Writes docs/reference/options.md and the Python estimators' parameters from the options'
// declarations, under the folder that it is given. With --check before that, it compares them
// instead.

#include <array>
#include <iostream>

#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "options/declarations.h"

namespace gradfold {
namespace {

std::string families_of(const DeclaredOption& option) {
  std::vector<std::string> names;
  if ((option.families & kTrees) != 0) names.emplace_back("trees");
  if ((option.families & kNets) != 0) names.emplace_back("nets");
  if ((option.families & kChessNets) != 0) names.emplace_back("chess");
  return join(names, ", ");
}

std::string section(OptionScope scope, std::string_view title, std::string_view introduction) {
  std::string text = fmt::format(
      "\n## {}\n\n{}\n\n| Option | For | Values | Default | Meaning |\n|---|---|---|---|---|\n",
      title, introduction);
  for (const DeclaredOption& option : declared_options()) {
    if (option.scope != scope) continue;
    const auto code = [](std::string_view word, std::string_view before) {
      return word.empty() ? std::string() : fmt::format("{}`{}`", before, word);
    };
    text += fmt::format("| `{}`{} | {} | {} | {} | {} |\n", option.name, code(option.alias, " or "),
                        families_of(option), describe_values(option),
                        code(option.default_text(), ""), option.help);
  }
  return text;
}

std::string page() {
  return "# Options\n\n"
         "<!-- Written by `make docs` from src/options/declarations.inc. -->\n\n"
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

std::string python_type(const DeclaredOption& option) {
  constexpr std::array kByType{"int", "float", "str", "str | Sequence[str]", "bool"};
  if (!option.python.empty()) return std::string(option.python);
  return option.is_size ? "int | str" : kByType[static_cast<size_t>(option.type)];
}

// The options that these families take, and no other on tables. Columns and sources are arguments
// of `fit`, and Python reads no text files.
std::string python_class(std::string_view header, unsigned families) {
  std::string text = fmt::format(
      "\n\n@dataclasses.dataclass(eq=False, repr=False, kw_only=True)\nclass {}:\n", header);
  for (const DeclaredOption& option : declared_options()) {
    if ((option.families & (kTrees | kNets)) == families && option.group != "columns" &&
        option.group != "reading" && option.group != "sources")
      text += fmt::format("    {}: {} | None = None\n", option.name, python_type(option));
  }
  return text;
}

std::string python_module() {
  return R"("""The options as parameters. Written by `make docs` from src/options/declarations.inc."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
)" + python_class("CommonOptions", kTrees | kNets) +
         python_class("TreeOptions(CommonOptions)", kTrees) +
         python_class("NetOptions(CommonOptions)", kNets);
}

}  // namespace
}  // namespace gradfold

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool checks = arguments.at(0) == "--check";
  for (const auto& [name, text] : {std::pair("/docs/reference/options.md", gradfold::page()),
                                   {"/python/gradfold/_options.py", gradfold::python_module()}}) {
    const std::string path = arguments.back() + name;
    if (!checks) gradfold::write_file(path, text);
    if (gradfold::read_file(path) != text) gradfold::fail("{} is out of date; run make docs", path);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

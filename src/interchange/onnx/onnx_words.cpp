#include "interchange/onnx/onnx_words.h"

#include <numeric>
#include <utility>

#include "interchange/onnx/onnx_text.h"

namespace gradfold {

OnnxWords::OnnxWords(OnnxGraph& graph, const std::string& texts, const Vocabulary& vocabulary)
    : graph_(graph) {
  using enum OnnxGraph::Type;
  const auto list = [&](int64_t value) { return graph.add_constant(Integers{value}); };
  const std::string padding = " ";
  // One more word comes first, and one more row last, so that no tensor is empty where texts are.
  const std::string extra = graph.add_constant(Texts{"x "});
  const std::string marked = graph.add_node("StringConcat", {extra, add_plain_texts(graph, texts)});
  const std::string rows = graph.add_node(
      "Concat", {graph.add_node("Reshape", {marked, list(-1)}), extra}, {{"axis", int64_t{0}}});
  const std::string all_words =
      graph.add_node("ms.Tokenizer", {rows},
                     {{"tokenexp", std::string(R"([0-9a-z\x{c0}-\x{1fff}]+|[^\x00-\x20\x{a0}])")},
                      {"pad_value", padding},
                      {"mark", int64_t{0}},
                      {"mincharnum", int64_t{1}}});
  const std::string words = graph.add_node("Slice", {all_words, list(0), list(-1), list(0)});
  const auto part = [&](const std::string& value, int64_t begin, int64_t end = INT64_MAX) {
    return graph.add_node("Slice", {value, list(begin), list(end), list(1)});
  };
  const auto bucket = [&](const std::string& hashes) {
    return graph.add_node("Mod", {hashes, graph.add_integer(kWordBuckets)});
  };
  const std::string singles = bucket(graph.add_cast(
      graph.add_node("ms.MurmurHash3", {words}, {{"positive", int64_t{1}}}), kInt64));
  const std::string firsts =
      graph.add_node("Mul", {part(singles, 1, -1), graph.add_integer(kPairFactor)});
  const std::string pairs = bucket(graph.add_node("Add", {firsts, part(singles, 2)}));
  const std::string is_word = graph.add_cast(
      graph.add_node("Not", {graph.add_node("Equal", {words, graph.add_constant(Texts{padding})})}),
      kInt64);
  const std::string counts = graph.add_joined(
      {graph.add_node("Mul", {part(is_word, 0, 1), list(0)}), part(is_word, 1), part(is_word, 2)});

  const Integers known(vocabulary.buckets().begin(), vocabulary.buckets().end());
  Integers entries(known.size());
  std::iota(entries.begin(), entries.end(), 1);
  const std::string found = graph.add_node(
      "ml.LabelEncoder", {graph.add_joined({singles, pairs})},
      {{"keys_int64s", known}, {"values_int64s", entries}, {"default_int64", int64_t{0}}});
  entries_ = graph.add_node("Mul", {found, counts});
  const std::string total = graph.add_cast(graph.add_reduction("ReduceSum", counts, 1), kDouble);
  roots_ = graph.add_node("Sqrt", {graph.add_node("Max", {total, graph.add_doubles({1})})});
}

std::string OnnxWords::score(std::vector<double> weights) const {
  const double constant = std::exchange(weights.front(), 0);
  const std::string sums = graph_.add_reduction(
      "ReduceSum", graph_.add_node("Gather", {graph_.add_doubles(weights), entries_}), 1);
  const std::string scores = graph_.add_node(
      "Add", {graph_.add_node("Div", {sums, roots_}), graph_.add_doubles({constant})});
  return graph_.add_node("Unsqueeze", {scores, graph_.add_constant(Integers{1})});
}

}  // namespace gradfold

#include "nets/graph/graph.h"

#include <fmt/format.h>

#include <cmath>

#include "nets/graph/network.h"
#include "nets/inputs/table_encoding.h"
#include "support/checks.h"

namespace gradfold {
namespace {

Graph start() {
  return Graph()
      .add("x", "input", {}, {{"size", 4}})
      .add("k", "indices", {}, {{"size", 3}})
      .add("h", "dense", {"x"}, {{"size", 5}});
}

void build(const Graph& graph) { const Network network(parse_graph(graph.to_toml(), "test")); }

TEST(Graph, EveryPresetPrintsAndReadsBackTheSame) {
  for (const Preset& preset : presets()) {
    const std::string text = Graph(std::string(preset.name)).to_toml();
    EXPECT_EQ(Graph(text).to_toml(), text);
    if (!waits_for_data(load_graph(text))) build(Graph(text));
  }
}

TEST(Graph, AnErrorNamesTheLayer) {
  const auto with = [](const char* type, const std::vector<std::string>& inputs,
                       const Graph::Settings& settings = {}) {
    build(start().add("bad", type, inputs, settings));
  };
  EXPECT_FAILS(with("add", {"x", "h"}),
               "layer 'bad': its inputs must match, but the first is 4 and number 2 is 5");
  EXPECT_FAILS(with("slice", {"h"}, {{"offset", 3}, {"size", 3}}),
               "layer 'bad': it takes 3 from the offset 3");
  EXPECT_FAILS(with("dens", {}), "layer 'bad': there is no type 'dens'; did you mean 'dense'");
  EXPECT_FAILS(with("dense", {}, {{"sise", 3}}), "did you mean 'size'");
  EXPECT_FAILS(with("dense", {}, {{"size", 3}, {"bais", 0}}), "did you mean 'bias'");
  EXPECT_FAILS(with("dense", {}, {{"size", 0}}), "size must be a whole number from 1");
  EXPECT_FAILS(with("dense", {}, {{"size", 2}, {"clip", -1}}), "layer 'bad': clip must be");
  EXPECT_FAILS(with("dense", {}, {{"size", 2}, {"tie", "h"}}),
               "needs weights of 2 × 5, but those of 'h' are 5 × 4");
  EXPECT_FAILS(with("dense", {"k"}, {{"size", 2}}), "gives lists of indices");
  EXPECT_FAILS(with("sparse", {"h"}, {{"size", 2}}), "gives numbers");
  EXPECT_FAILS(with("sparse", {"k"}, {{"size", 2}, {"factorise", true}}), "only chess features");
  EXPECT_FAILS(with("select", {}, {{"bucket", "k"}}), "does not divide into 3");
  EXPECT_FAILS(with("relu", {"bad"}), "no earlier layer is named 'bad'");
  EXPECT_FAILS(with("product", {"h"}), "takes 2 inputs, but has 1");
  EXPECT_FAILS(with("relu", {"h"}), "layer 'k': nothing reads it");
  EXPECT_FAILS(build(start().add("h", "relu")), "an earlier layer has this name");
  EXPECT_FAILS(build(Graph()
                         .add("x", "input", {}, {{"size", 1 << 20}})
                         .add("y", "dense", {}, {{"size", 1 << 20}})),
               "the limit is");
  EXPECT_FAILS(build(Graph()), "has 0 layers");
}

TEST(Graph, AnErrorInAFileNamesTheLine) {
  EXPECT_FAILS(parse_graph("\n\n[[layer]\n", "net.toml"), "net.toml, line 3");
  EXPECT_FAILS(parse_graph("[options]\nepochs = 0\n", "net.toml"), "line 2: epochs must be");
  EXPECT_FAILS(parse_graph("[é]", "net.toml"), "not TOML");
  EXPECT_FAILS(parse_graph("[[[layer]]", "net.toml"), "not TOML");
  EXPECT_FAILS(parse_graph("[options]\ncheckpoint = 'x'\n", "net.toml"),
               "cannot be set in a net's file");
  EXPECT_FAILS(parse_graph("[[layers]]\n", "net.toml"), "line 1: 'layers' is not");
  EXPECT_FAILS(parse_graph("[layer]\n", "net.toml"), "write it as [[layer]]");
  EXPECT_FAILS(parse_graph("[[layer]]\nname = 'a'\n", "net.toml"), "has no type");
  EXPECT_FAILS(load_graph("nnue768"), "did you mean 'nnue-768'");
}

TEST(Graph, EveryKindOfStringKeepsItsLetters) {
  const auto name_of = [](const std::string& value) {
    return parse_graph("[[layer]]\ntype = 'relu' # déjà ... ... ... ...\nname = " + value,
                       "net.toml")
        .layers.front()
        .name;
  };
  for (const std::string text : {"café", "é", "Ωμέγα", "名前", "a.b.c.d.e.f.g.h.i.j # k"}) {
    for (const std::string quote : {"'", "\"",
                                    "''"
                                    "'",
                                    R"(""")"})
      EXPECT_EQ(name_of(fmt::format("{0}{1}{0}", quote, text)), text);
  }
  EXPECT_EQ(name_of("'" + std::string(2000, '.') + "'"), std::string(2000, '.'));
  EXPECT_EQ(name_of(R"('\é')"), R"(\é)");
  EXPECT_EQ(name_of(R"("\\é\"........")"), R"(\é"........)");
  EXPECT_EQ(name_of("\"\"\"a\\\n  é\"\"\"\""), "aé\"");
  EXPECT_EQ(name_of("\"\"\"\\\n\u00a0\"\"\""), "\u00a0");
}

TEST(Graph, MalformedTextDoesNotUpsetTheParser) {
  for (const char* text : {"\xe9", "a = '\xe9'", "a = '\xc3", "é = 1", "a = é", "a = 1é", "a = [Ω]",
                           "a = {、}", "a = \"\\é\""})
    EXPECT_FAILS(parse_graph(text, "net.toml"), "not TOML");
  for (const char* part : {"a.", "'a,'.", R"("\"=#".)"}) {
    std::string key;
    for (int count = 0; count < 100'000; ++count) key += part;
    for (const std::string& text : {key + "a = 1", "[" + key + "a]", "b = {" + key + "a = 1}"})
      EXPECT_FAILS(parse_graph(text, "net.toml"), "line 1: a key has too many parts");
  }
  EXPECT_FAILS(parse_graph("a = " + std::string(100'000, '['), "net.toml"), "not TOML");
  // The deepest tables that reach the parser.
  std::string key = "a";
  for (int count = 0; count < 1024; ++count) key += ".a";
  EXPECT_FAILS(
      parse_graph(fmt::format("[{0}]\n{0} = [\n{{{0} = [\n{{{0} = [\n{{{0} = 1}}]}}]}}]", key),
                  "net.toml"),
      "'a' is not [options]");
}

TEST(Graph, ABadBatchIsRefusedBeforeItIsUsed) {
  const Context context(1);
  Net net(context, start().add("out", "dense", {}, {{"size", 2}, {"bucket", "k"}}),
          {{"objective", "multiclass"}});
  std::vector<float> x(8, 1);
  std::vector<uint32_t> k{0, 2};
  std::vector<float> targets{0, 1};
  std::vector<uint64_t> offsets;
  const auto step = [&] { net.step({2, {{"x", {x}}, {"k", {{}, k, offsets}}}, targets}); };
  step();
  const std::vector<float> before = net.weights("h.weight");
  targets[1] = 2;
  EXPECT_FAILS(step(), "row 1: the target is 2, but must be a class from 0 to 1");
  offsets = {0, 0, 2};
  EXPECT_FAILS(step(), "row 0 needs exactly one index");
  offsets = {0, 1, 3};
  EXPECT_FAILS(step(), "needs 3 offsets");
  offsets = {};
  k[1] = 3;
  EXPECT_FAILS(step(), "the index 3 in row 1, outside the range [0, 3)");
  x[5] = NAN;
  EXPECT_FAILS(step(), "nan at position 5");
  x.pop_back();
  EXPECT_FAILS(step(), "has 7 values, but needs 8");
  EXPECT_FAILS(net.step({2, {{"y", {x}}}, targets}), "inputs are 'x', 'k', but the batch has 'y'");
  EXPECT_EQ(net.weights("h.weight"), before);
}

}  // namespace
}  // namespace gradfold

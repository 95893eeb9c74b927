#include "support/checks.h"
#include "support/nets.h"

namespace gradfold {
namespace {

using testing::expect_finite_differences;

Graph hidden(int size = 10) {
  return Graph()
      .add("x", "input", {}, {{"size", 5}})
      .add("h", "dense", {}, {{"size", size}, {"init", 0.8}});
}

Graph ending(Graph graph, int outputs = 2) {
  return graph.add("out", "dense", {}, {{"size", outputs}});
}

TEST(Gradients, OfEveryActivationInPlaceOrNot) {
  for (const char* type :
       {"relu", "clipped_relu", "squared_clipped_relu", "sigmoid", "tanh", "silu"}) {
    SCOPED_TRACE(type);
    expect_finite_differences(ending(hidden().add("a", type)));
    expect_finite_differences(
        ending(hidden().add("a", type).add("b", type).add("sum", "add", {"h", "b"})));
  }
}

TEST(Gradients, OfAnActivationThatADenseLayerTakesIn) {
  for (const char* type :
       {"relu", "clipped_relu", "squared_clipped_relu", "sigmoid", "tanh", "silu"}) {
    SCOPED_TRACE(type);
    expect_finite_differences(ending(hidden(70).add("a", type), 1));
    // Other layers, before and after, write to the same gradient.
    expect_finite_differences(ending(hidden()
                                         .add("early", "dense", {"h"}, {{"size", 1}})
                                         .add("k", "indices", {}, {{"size", 3}})
                                         .add("a", type, {"h"})
                                         .add("one", "dense", {}, {{"size", 1}, {"bucket", "k"}})
                                         .add("b", type, {"h"})
                                         .add("late", "dense", {"h"}, {{"size", 1}})
                                         .add("apart", "dense", {"b"}, {{"size", 1}})
                                         .add("all", "concat", {"early", "one", "late", "apart"})));
  }
}

TEST(Gradients, OfEveryLoss) {
  for (const char* objective : {"regression", "binary", "multiclass", "sigmoid_mse"}) {
    SCOPED_TRACE(objective);
    expect_finite_differences(ending(hidden(), 3), objective);
  }
}

TEST(Gradients, OfSmoothedLabels) {
  for (const char* objective : {"binary", "multiclass"})
    expect_finite_differences(ending(hidden(), 3), objective, 7, 0.4);
}

TEST(Gradients, OfDropout) {
  expect_finite_differences(ending(hidden().add("d", "dropout", {}, {{"rate", 0.4}})));
  expect_finite_differences(
      ending(hidden().add("t", "tanh").add("d", "dropout", {}, {{"rate", 0.4}})));
}

TEST(Gradients, OfJoinsAndOfSlicesThatOverlapOrLeaveGaps) {
  expect_finite_differences(
      ending(hidden(13)
                 .add("a", "slice", {"h"}, {{"offset", 1}, {"size", 5}})
                 .add("b", "slice", {"h"}, {{"offset", 3}, {"size", 5}})
                 .add("c", "slice", {"b"}, {{"offset", 4}})
                 .add("p", "product", {"a", "b"}, {{"scale", -2}})
                 .add("q", "product", {"a", "a"})
                 .add("s", "add", {"p", "q", "x", "a"}, {{"scales", "1,0.5,2,-1"}})
                 .add("all", "concat", {"s", "c", "x", "s"})));
}

TEST(Gradients, OfPairwiseProducts) {
  expect_finite_differences(ending(hidden(12).add("p", "pairwise", {}, {{"parts", 3}})));
  for (const char* activation : {"tanh", "silu", "clipped_relu"}) {
    const Graph pairs = hidden(76).add("a", activation).add("p", "pairwise", {}, {{"scale", -2}});
    expect_finite_differences(ending(pairs));
    expect_finite_differences(ending(Graph(pairs).add("all", "concat", {"p", "h"})));
  }
}

TEST(Gradients, OfLongAndOfLargeDenseLayers) {
  expect_finite_differences(
      ending(hidden(300).add("a", "tanh").add("wide", "dense", {}, {{"size", 70}})), "regression",
      40);
}

TEST(Gradients, OfTiedLayers) {
  for (const int size : {6, 90}) {
    expect_finite_differences(
        ending(hidden(size)
                   .add("one", "dense", {}, {{"size", size}})
                   .add("a", "tanh")
                   .add("two", "dense", {}, {{"size", size}, {"tie", "one"}})));
  }
}

TEST(Gradients, OfBucketedLayers) {
  expect_finite_differences(hidden(9)
                                .add("k", "indices", {}, {{"size", 3}})
                                .add("stack", "dense", {"h"}, {{"size", 9}, {"bucket", "k"}})
                                .add("both", "add", {"stack", "h"})
                                .add("part", "select", {}, {{"bucket", "k"}}),
                            "regression", 30);
}

Graph lists(const Graph::Settings& settings = {{"size", 6}}) {
  return Graph().add("a", "indices", {}, settings);
}

TEST(Gradients, OfASparseLayerThatSeveralSlicesRead) {
  for (const int size : {3, 64, 70}) {
    expect_finite_differences(ending(lists()
                                         .add("b", "indices", {}, {{"size", 6}})
                                         .add("s", "sparse", {"a", "b"}, {{"size", size}})
                                         .add("low", "slice", {"s"}, {{"size", size + 1}})
                                         .add("high", "slice", {"s"}, {{"offset", size - 1}})
                                         .add("p", "product", {"low", "high"})));
  }
}

TEST(Gradients, OfABagWithEveryReducer) {
  for (const char* reducer :
       {"sum", "weighted_sum", "mean", "max", "min", "logsumexp", "logmeanexp"}) {
    SCOPED_TRACE(reducer);
    for (const int size : {1, 11}) {
      expect_finite_differences(
          ending(lists({{"size", 6}, {"weighted", reducer[0] == 'w'}})
                     .add("bag", "bag", {}, {{"size", size}, {"reducer", reducer}, {"init", 1}})));
    }
  }
}

TEST(Gradients, OfATableThatABagAndASparseLayerShare) {
  expect_finite_differences(
      ending(lists()
                 .add("s", "sparse", {}, {{"size", 70}})
                 .add("b", "indices", {}, {{"size", 6}})
                 .add("bag", "bag", {}, {{"size", 70}, {"reducer", "logsumexp"}, {"tie", "s"}})
                 .add("p", "product", {"s", "bag"})));
}

Graph picture(int channels = 4) {
  return Graph()
      .add("x", "image", {}, {{"shape", "2,7,6"}})
      .add("first", "conv", {}, {{"size", channels}, {"kernel", 3}, {"padding", "same"}});
}

Graph flat_ending(Graph graph) { return ending(graph.add("flat", "flatten")); }

TEST(Gradients, OfConvolutionsEitherWayWithWhatTheyTakeIn) {
  const std::vector<Graph::Settings> variants{
      {{"size", 9}, {"kernel", "2,3"}, {"stride", "2,1"}, {"padding", "1,0,-1,2"}},
      {{"size", 4}, {"kernel", 2}, {"dilation", 2}, {"groups", 4}, {"output_size", "6,5"}},
      {{"size", 6}, {"kernel", 3}, {"groups", 2}, {"shared", true}, {"bias", false}}};
  testing::for_each_target([&] {
    for (const Graph::Settings& settings : variants) {
      for (const char* type : {"conv", "conv_transpose"}) {
        SCOPED_TRACE(picture().add("c", type, {}, settings).to_toml());
        const auto with = [&] { return picture().add("c", type, {}, settings); };
        expect_finite_differences(with(), "regression", 3);
        expect_finite_differences(with().add("r", "relu"), "regression", 3);
        expect_finite_differences(with().add("r", "relu").add("p", "max_pool", {}, {{"kernel", 2}}),
                                  "regression", 3);
      }
    }
  });
}

TEST(Gradients, OfEveryPoolByItselfOrTakenIn) {
  const Graph::Settings overlapping{{"kernel", 3}, {"stride", 2}, {"padding", 1}};
  for (const char* between : {"relu", "tanh"}) {
    for (const char* type : {"max_pool", "average_pool"}) {
      expect_finite_differences(
          flat_ending(picture(9).add("a", between).add("p", type, {}, overlapping)));
      expect_finite_differences(
          flat_ending(picture(9).add("p", type, {}, {{"kernel", 2}}).add("a", between)));
      expect_finite_differences(
          ending(picture(9).add("a", between).add("p", std::string("global_") + type)));
    }
  }
}

TEST(Gradients, OfAResidualBlockWithNormalisationAndChannelSlices) {
  expect_finite_differences(
      flat_ending(picture(6)
                      .add("part", "slice", {}, {{"offset", 1}, {"size", 3}})
                      .add("inner", "conv", {}, {{"size", 6}, {"kernel", 5}, {"padding", 2}})
                      .add("norm", "group_norm", {}, {{"groups", 2}})
                      .add("drop", "dropout", {}, {{"rate", 0.2}})
                      .add("sum", "add", {"drop", "first"})
                      .add("back", "conv_transpose", {"first"},
                           {{"like", "part"}, {"kernel", 3}, {"padding", 1}})
                      .add("both", "concat", {"sum", "back"})),
      "regression", 11);
}

TEST(Gradients, OfWinogradsFormWithWhatItTakesIn) {
  // Six tiles an image, so that a slice of 8 fills one block and a ninth image starts another.
  const auto wide = [] {
    return Graph()
        .add("x", "image", {}, {{"shape", "1,8,11"}})
        .add("first", "conv", {}, {{"size", 16}, {"kernel", 1}})
        .add("c", "conv", {}, {{"size", 16}, {"kernel", 3}, {"padding", 1}});
  };
  const Graph::Settings halving{{"kernel", 2}};
  expect_finite_differences(flat_ending(wide().add("r", "relu")), "regression", 9);
  expect_finite_differences(flat_ending(wide().add("s", "add", {"c", "first"})), "regression", 2);
  expect_finite_differences(flat_ending(wide().add("p", "max_pool", {}, halving)), "regression", 9);
  expect_finite_differences(flat_ending(wide().add("r", "relu").add("p", "max_pool", {}, halving)),
                            "regression", 2);
}

TEST(Gradients, OfAPooledConvolutionOfOneChannel) {
  expect_finite_differences(flat_ending(picture(1).add("p", "max_pool", {}, {{"kernel", 2}})));
}

TEST(Gradients, OfBatchAndLayerNormalisationAcrossSlices) {
  for (const char* type : {"batch_norm", "layer_norm"}) {
    SCOPED_TRACE(type);
    // A bias just before a batch normalisation would have no gradient.
    const Graph::Settings filter{{"size", 9}, {"kernel", 3}, {"padding", 1}, {"bias", false}};
    const Graph start = picture().add("t", "tanh").add("c", "conv", {}, filter).add("n", type);
    expect_finite_differences(flat_ending(Graph(start).add("r", "relu")), "regression", 11);
    expect_finite_differences(flat_ending(Graph(start).add("s", "product", {"n", "c"})),
                              "regression", 11);
    expect_finite_differences(ending(Graph()
                                         .add("x", "input", {}, {{"size", 5}})
                                         .add("first", type)
                                         .add("t", "tanh")
                                         .add("h", "dense", {}, {{"size", 11}, {"bias", false}})
                                         .add("second", type)
                                         .add("a", "silu")),
                              "regression", 40);
  }
}

TEST(Gradients, OfBatchNormalisationAfterASparseLayer) {
  expect_finite_differences(
      ending(lists().add("s", "sparse", {}, {{"size", 9}, {"bias", false}}).add("n", "batch_norm")),
      "regression", 40);
}

TEST(Gradients, OfTheLayersOfSignals) {
  for (const char* pool : {"max_pool1d", "average_pool1d"}) {
    expect_finite_differences(flat_ending(
        Graph()
            .add("x", "signal", {}, {{"shape", "3,23"}})
            .add("c", "conv1d", {},
                 {{"size", 9}, {"kernel", 4}, {"dilation", 2}, {"padding", "1,3"}})
            .add("p", pool, {}, {{"kernel", 3}, {"stride", 2}, {"padding", 1}})
            .add("up", "conv_transpose1d", {}, {{"size", 2}, {"kernel", 3}, {"stride", 2}})));
  }
}

TEST(Gradients, OfATiedTransposeAroundAVectorCode) {
  expect_finite_differences(
      picture()
          .add("flat", "flatten")
          .add("code", "dense", {}, {{"size", 168}})
          .add("again", "reshape", {}, {{"shape", "4,7,6"}})
          .add("sum", "add", {"again", "first"})
          .add("out", "conv_transpose", {},
               {{"like", "x"}, {"kernel", 3}, {"padding", 1}, {"tie", "first"}}));
}

}  // namespace
}  // namespace gradfold

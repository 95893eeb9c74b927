// The .nnue file of Stockfish 15.1, and its integer arithmetic.
#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "interchange/engines/engine_nets.h"

namespace gradfold {
namespace {

constexpr int32_t kVersion = 0x7AF32F20;
constexpr int32_t kOlderVersion = 0x7AF32F16;
constexpr int32_t kNetHash = 0x1C102EF2;
constexpr int32_t kTransformerHash = 0x7F2344B8;
constexpr int32_t kStackHash = 0x63336A4A;
constexpr size_t kBytesBesideDescription = 47'001'424;
constexpr size_t kStacks = 8;
constexpr size_t kWidth = 1024;
constexpr double kOutputScale = 600;

// The tensors are numbered as the parameters of the preset nnue-sf15 are.
enum Tensor { kTable, kBias, kWeight1, kBias1, kWeight2, kBias2, kWeight3, kBias3, kPsqt };
constexpr size_t kTensors = kPsqt + 1;

struct Form {
  size_t bytes;
  double scale;
  size_t row = 0;  // if set, rows of this length are padded to 32
};
constexpr std::array<Form, kTensors> kForms{{{2, 127},
                                             {2, 127},
                                             {1, 64},
                                             {4, 8128},
                                             {1, 64, 30},
                                             {4, 8128},
                                             {1, 9600.0 / 127},
                                             {4, 9600},
                                             {4, 9600}}};

using Tensors = std::array<std::vector<int32_t>, kTensors>;

// Goes through the file after its header. `file` has hash(value), values(span, bytes) and
// padding(bytes).
template <class File, class AllTensors>
void walk(File& file, AllTensors& tensors) {
  file.hash(kTransformerHash);
  for (const Tensor tensor : {kBias, kTable, kPsqt})
    file.values(std::span(tensors[tensor]), kForms[tensor].bytes);
  for (size_t stack = 0; stack < kStacks; ++stack) {
    file.hash(kStackHash);
    for (const Tensor tensor : {kBias1, kWeight1, kBias2, kWeight2, kBias3, kWeight3}) {
      const Form form = kForms[tensor];
      const size_t size = tensors[tensor].size() / kStacks;
      const size_t row = form.row > 0 ? form.row : size;
      for (size_t at = 0; at < size; at += row) {
        file.values(std::span(tensors[tensor]).subspan(stack * size + at, row), form.bytes);
        if (form.row > 0) file.padding(32 - row);
      }
    }
  }
}

struct Writer {
  void hash(int32_t value) { values({&value, 1}, 4); }
  void values(std::span<const int32_t> integers, size_t width) {
    append_integers(bytes, integers, width);
  }
  void padding(size_t count) { bytes.append(count, '\0'); }

  std::string bytes;
};

// Reads without bounds checks, since import_stockfish has checked the file's size.
struct Reader {
  int32_t next(size_t width) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[at], width);
    at += width;
    return static_cast<int32_t>(bits << (32 - 8 * width)) >> (32 - 8 * width);
  }
  void hash(int32_t wanted) {
    if (next(4) != wanted)
      fail(
          "at byte {} it does not have the shape of a Stockfish 15.1 net, the only one that can be "
          "imported",
          at - 4);
  }
  void values(std::span<int32_t> integers, size_t width) {
    for (int32_t& value : integers) value = next(width);
  }
  void padding(size_t count) { at += count; }

  std::string_view bytes;
  size_t at = 0;
};

// Returns the layers without their names, or any setting that bears only on training.
std::vector<SettingTexts> structure_of(const GraphSpec& graph) {
  std::map<std::string, std::string> places;
  const auto place_of = [&](const std::string& input) {
    const size_t dot = std::min(input.find('.'), input.size());
    return places[input.substr(0, dot)] + input.substr(dot) + " ";
  };
  std::vector<SettingTexts> layers;
  for (const LayerSpec& layer : graph.layers) {
    SettingTexts settings = layer.settings;
    for (const char* key :
         {"learning_rate", "weight_decay", "clip", "bias_clip", "frozen", "init", "factorise"})
      settings.erase(key);
    if (settings.contains("bucket")) settings["bucket"] = place_of(settings["bucket"]);
    settings["type"] = layer.type;
    if (layer.inputs.empty() && !layers.empty())
      settings["input"] = std::to_string(layers.size() - 1) + " ";
    for (const std::string& input : layer.inputs) settings["input"] += place_of(input);
    places[layer.name] = std::to_string(layers.size());
    layers.push_back(std::move(settings));
  }
  return layers;
}

int32_t clip(int64_t value) { return static_cast<int32_t>(std::clamp<int64_t>(value, 0, 127)); }

class StockfishNet : public EngineNet {
 public:
  explicit StockfishNet(const NetModel& net) {
    for (size_t tensor = 0; tensor < kTensors; ++tensor)
      tensors_[tensor] = quantise(net.network.parameters[tensor], kForms[tensor].scale,
                                  kForms[tensor].bytes, errors);
  }

  std::string serialise() const override {
    constexpr std::string_view kDescription = "Written by Gradfold";
    Writer file;
    for (const int32_t word : {kVersion, kNetHash, static_cast<int32_t>(kDescription.size())})
      file.hash(word);
    file.bytes += kDescription;
    walk(file, tensors_);
    return std::move(file.bytes);
  }

  int evaluate(const chess::Sample& sample) const override {
    const size_t stack = features_.output_bucket(sample);
    const std::vector<int32_t> sums =
        accumulate_sides(features_, sample, tensors_[kTable], tensors_[kBias]);
    std::vector<int32_t> products(kWidth);
    for (size_t i = 0; i < kWidth; ++i) {
      const size_t low = i + i / (kWidth / 2) * (kWidth / 2);
      products[i] = clip(static_cast<int16_t>(sums[low])) *
                    clip(static_cast<int16_t>(sums[low + kWidth / 2])) / 128;
    }
    const std::vector<int32_t> first = dense(kWeight1, stack, products);
    std::vector<int32_t> both(30);
    for (size_t i = 0; i < 15; ++i) {
      both[i] = clip(int64_t{first[i]} * first[i] >> 19);
      both[15 + i] = clip(first[i] >> 6);
    }
    std::vector<int32_t> second = dense(kWeight2, stack, both);
    for (int32_t& value : second) value = clip(value >> 6);
    const int64_t positional = int64_t{dense(kWeight3, stack, second).front()} +
                               static_cast<int32_t>(int64_t{first[15]} * 9600) / 8128;
    const std::vector<int32_t> psqt = accumulate_sides(features_, sample, tensors_[kPsqt], {});
    return static_cast<int>(((int64_t{psqt[stack]} - psqt[kStacks + stack]) / 2 + positional) / 16);
  }

 private:
  // Applies one dense layer, whose biases are the tensor after `weights`.
  std::vector<int32_t> dense(Tensor weights, size_t stack, const std::vector<int32_t>& in) const {
    const std::vector<int32_t>& biases = tensors_[weights + 1];
    std::vector<int32_t> out(biases.size() / kStacks);
    for (size_t row = 0; row < out.size(); ++row) {
      const size_t at = stack * out.size() + row;
      int64_t sum = biases[at];
      for (size_t i = 0; i < in.size(); ++i) sum += tensors_[weights][at * in.size() + i] * in[i];
      out[row] = static_cast<int32_t>(sum);
    }
    return out;
  }

  chess::FeatureSet features_{{.set = "halfkav2_hm", .output_buckets = kStacks}};
  Tensors tensors_;
};

}  // namespace

std::unique_ptr<EngineNet> to_stockfish(const NetModel& net) {
  if (structure_of(net.graph) != structure_of(load_graph("nnue-sf15")))
    fail_usage(
        "Stockfish 15.1 loads only the layers of nnue-sf15; export other nets as bullet or raw");
  if (net.reading.scale != kOutputScale)
    fail_usage("Stockfish 15.1 needs an output_scale of 600, but this net's is {}",
               net.reading.scale);
  return std::make_unique<StockfishNet>(net);
}

bool is_stockfish_net(std::string_view bytes) {
  if (bytes.size() < 12) return false;
  const int32_t version = Reader{bytes}.next(4);
  return version == kVersion || version == kOlderVersion;
}

ModelParts import_stockfish(std::string_view bytes) {
  Reader file{bytes};
  file.hash(kVersion);
  file.hash(kNetHash);
  const auto description = static_cast<uint32_t>(file.next(4));
  if (bytes.size() != kBytesBesideDescription + description)
    fail("it has {} bytes, but a Stockfish 15.1 net with its header has {}; get a new copy",
         bytes.size(), kBytesBesideDescription + description);
  file.padding(description);

  const GraphSpec graph = load_graph("nnue-sf15");
  const auto net = std::make_shared<NetModel>(graph);
  Tensors tensors;
  for (size_t tensor = 0; tensor < kTensors; ++tensor)
    tensors[tensor].resize(net->network.parameters[tensor].size());
  walk(file, tensors);
  for (size_t tensor = 0; tensor < kTensors; ++tensor) {
    std::vector<float> values(tensors[tensor].size());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(tensors[tensor][i] / kForms[tensor].scale);
    net->network.parameters[tensor].set(values);
  }
  net->network.repack();
  net->reading.scale = kOutputScale;
  // The preset's rate is for a fresh start, and would undo a trained net.
  FitSpec fine_tuning;
  fine_tuning.training.learning_rate = 1e-4;
  return {.schema = chess_schema(),
          .options = stored_options(net_options(fine_tuning, graph), kChessNets),
          .net = net};
}

}  // namespace gradfold

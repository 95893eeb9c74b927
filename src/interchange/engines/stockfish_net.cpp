// The .nnue files of Stockfish 15.1 to 17.1, and their integer arithmetic.
#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "interchange/engines/engine_nets.h"

namespace gradfold {
namespace {

constexpr int32_t kVersion = 0x7AF32F20;
constexpr int32_t kOlderVersion = 0x7AF32F16;
constexpr size_t kStacks = 8;
constexpr size_t kFeatures = 22528;
constexpr double kOutputScale = 600;
constexpr std::string_view kCompressedMark = "COMPRESSED_LEB128";

// A width that some release loads.
struct Release {
  uint32_t width;
  bool compresses;
  bool divides_apart;  // the two parts of the value, before it adds them

  int32_t transformer_hash() const { return static_cast<int32_t>(0x7F234CB8 ^ 2 * width); }
  int32_t stack_hash() const {
    uint32_t hash = 0xEC42E90D ^ 2 * width;
    for (const uint32_t outputs : {16, 32, 1})
      hash = ((0xCC03DAE4 + outputs) ^ std::rotr(hash, 1)) + (outputs > 1 ? 0x538D24C7 : 0);
    return static_cast<int32_t>(hash);
  }
  int32_t net_hash() const { return transformer_hash() ^ stack_hash(); }
  GraphSpec graph() const {
    GraphSpec preset = load_graph("nnue-sf15");
    preset.layers[1].settings["size"] = std::to_string(width);
    return preset;
  }
};
constexpr std::array kReleases{Release{1024, false, false}, Release{1536, true, false},
                               Release{2560, true, false}, Release{3072, true, true},
                               Release{128, true, true}};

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

// Goes through the file after its header. `file` has hash(value), values(span, bytes),
// large_values(span, bytes), which may be compressed, and padding(bytes).
template <class File, class AllTensors>
void walk(File& file, const Release& release, AllTensors& tensors) {
  file.hash(release.transformer_hash());
  for (const Tensor tensor : {kBias, kTable, kPsqt})
    file.large_values(std::span(tensors[tensor]), kForms[tensor].bytes);
  for (size_t stack = 0; stack < kStacks; ++stack) {
    file.hash(release.stack_hash());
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
  void large_values(std::span<const int32_t> integers, size_t width) {
    if (!compresses) return values(integers, width);
    std::string packed;
    for (int32_t value : integers) {
      for (; value < -64 || value > 63; value >>= 7) packed += static_cast<char>(value | 128);
      packed += static_cast<char>(value & 127);
    }
    bytes += kCompressedMark;
    hash(static_cast<int32_t>(packed.size()));
    bytes += packed;
  }
  void padding(size_t count) { bytes.append(count, '\0'); }

  bool compresses;
  std::string bytes = {};
};

struct Reader {
  [[noreturn]] void fail_here(std::string_view problem) const {
    fail("at byte {} {}; get a new copy", at, problem);
  }
  void require(size_t count) const {
    if (count > bytes.size() - at)
      fail("it ends too soon, at byte {}; get a new copy", bytes.size());
  }
  int32_t word() {
    int32_t value = 0;
    values({&value, 1}, 4);
    return value;
  }
  void hash(int32_t wanted) {
    if (word() != wanted) fail_here("its layers are not those that its header names");
  }
  void values(std::span<int32_t> integers, size_t width) {
    require(integers.size() * width);
    read_integers(bytes.substr(at), integers, width);
    at += integers.size() * width;
  }
  void large_values(std::span<int32_t> integers, size_t width) {
    if (!bytes.substr(at).starts_with(kCompressedMark)) return values(integers, width);
    padding(kCompressedMark.size());
    const auto size = static_cast<uint32_t>(word());
    require(size);
    const size_t end = at + size;
    const int64_t limit = int64_t{1} << (8 * width - 1);
    for (int32_t& integer : integers) {
      const int64_t value = signed_leb128(end);
      if (value < -limit || value >= limit) fail_here("a weight is too large");
      integer = static_cast<int32_t>(value);
    }
    if (at != end) fail_here("a compressed block has more than its weights");
  }
  int64_t signed_leb128(size_t end) {
    int64_t value = 0;
    for (int shift = 0; shift < 35 && at < end; shift += 7) {
      const int64_t byte = static_cast<uint8_t>(bytes[at++]);
      value |= (byte & 127) << shift;
      if (byte < 128) return value - ((byte & 64) << (shift + 1));
    }
    fail_here("a compressed weight has no end");
  }
  void padding(size_t count) {
    require(count);
    at += count;
  }

  std::string_view bytes;
  size_t at = 0;
};

// Writes the pairwise layer as slices and products, as a net's file may have it.
GraphSpec spelled_out(GraphSpec graph, size_t width) {
  const auto found = std::ranges::find(graph.layers, "pairwise", &LayerSpec::type);
  if (found == graph.layers.end()) return graph;
  const std::string source = found->inputs.empty() ? std::prev(found)->name : found->inputs.front();
  SettingTexts settings = std::exchange(found->settings, {});
  std::erase_if(settings,
                [](const auto& one) { return one.first == "parts" && one.second == "2"; });
  std::vector<LayerSpec> parts;
  for (const size_t side : {0, 1}) {
    LayerSpec product{fmt::format("side {}", side), "product", {}, settings};
    for (const size_t offset : {side * width, side * width + width / 2}) {
      product.inputs.push_back(fmt::format("from {}", offset));
      parts.push_back({product.inputs.back(),
                       "slice",
                       {source},
                       {{"offset", std::to_string(offset)}, {"size", std::to_string(width / 2)}}});
    }
    parts.push_back(std::move(product));
  }
  *found = {found->name, "concat", {parts[2].name, parts[5].name}};
  graph.layers.insert(found, parts.begin(), parts.end());
  return graph;
}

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
  StockfishNet(const NetModel& net, const Release& release) : net_(net.network), release_(release) {
    for (size_t tensor = 0; tensor < kTensors; ++tensor)
      tensors_[tensor] =
          quantise(net_.parameters[tensor], kForms[tensor].scale, kForms[tensor].bytes, errors_);
  }

  Exported serialise() const override {
    check_accumulators(net_, net_.parameters[kTable], kForms[kTable].scale);
    constexpr std::string_view kDescription = "Written by Gradfold";
    Writer file{release_.compresses};
    for (const int32_t word :
         {kVersion, release_.net_hash(), static_cast<int32_t>(kDescription.size())})
      file.hash(word);
    file.bytes += kDescription;
    walk(file, release_, tensors_);
    return {std::move(file.bytes), errors_};
  }

  Value evaluate(const chess::Sample& sample) const override {
    const size_t width = release_.width;
    const size_t stack = features_.output_bucket(sample);
    const std::vector<int32_t> sums =
        accumulate_sides(features_, sample, tensors_[kTable], tensors_[kBias]);
    std::vector<int32_t> products(width);
    for (size_t i = 0; i < width; ++i) {
      const size_t low = i + i / (width / 2) * (width / 2);
      products[i] = clip(static_cast<int16_t>(sums[low])) *
                    clip(static_cast<int16_t>(sums[low + width / 2])) / 128;
    }
    const std::vector<int32_t> first = dense(kWeight1, stack, products);
    std::vector<int32_t> both(30);
    for (size_t i = 0; i < 15; ++i) {
      both[i] = clip(int64_t{first[i]} * first[i] >> 19);
      both[15 + i] = clip(first[i] >> 6);
    }
    std::vector<int32_t> second = dense(kWeight2, stack, both);
    for (int32_t& value : second) value = clip(value >> 6);
    const int64_t skip = int64_t{first[15]} * 9600;
    const int64_t positional =
        int64_t{dense(kWeight3, stack, second).front()} + static_cast<int32_t>(skip) / 8128;
    const std::vector<int32_t> psqt = accumulate_sides(features_, sample, tensors_[kPsqt], {});
    const int64_t material = (int64_t{psqt[stack]} - psqt[kStacks + stack]) / 2;
    return {static_cast<int>(release_.divides_apart ? material / 16 + positional / 16
                                                    : (material + positional) / 16),
            std::max({std::abs(skip), std::abs(material), std::abs(positional)})};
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

  const Network& net_;
  const Release& release_;
  const chess::FeatureSet& features_ = *chess_features(net_);
  Tensors tensors_;
  std::vector<Score> errors_;
};

}  // namespace

std::unique_ptr<EngineNet> to_stockfish(const NetModel& net) {
  const auto release = std::ranges::find_if(kReleases, [&](const Release& one) {
    return structure_of(spelled_out(net.graph, one.width)) ==
           structure_of(spelled_out(one.graph(), one.width));
  });
  if (release == kReleases.end()) {
    fail_usage(
        "Stockfish loads only the layers of nnue-sf15, with a transformer of 128, 1024, 1536, 2560 "
        "or 3072; export other nets as bullet or raw");
  }
  if (net.reading.scale != kOutputScale)
    fail_usage("Stockfish needs an output_scale of 600, but this net's is {}", net.reading.scale);
  return std::make_unique<StockfishNet>(net, *release);
}

bool is_stockfish_net(std::string_view bytes) {
  if (bytes.size() < 12) return false;
  const int32_t version = Reader{bytes}.word();
  return version == kVersion || version == kOlderVersion;
}

ModelParts import_stockfish(std::string_view bytes) {
  Reader file{bytes};
  const int32_t version = file.word();
  const auto release = std::ranges::find(kReleases, file.word(), &Release::net_hash);
  if (version != kVersion || release == kReleases.end())
    fail(
        "it does not have the shape of a net of Stockfish 15.1 to 17.1, which alone can be "
        "imported");
  file.padding(static_cast<uint32_t>(file.word()));
  file.require(kFeatures * release->width);

  const GraphSpec graph = release->graph();
  auto net = std::make_shared<NetModel>(graph);
  std::vector<Parameter>& parameters = net->network.parameters;
  Tensors tensors;
  for (size_t tensor = 0; tensor < kTensors; ++tensor)
    tensors[tensor].resize(parameters[tensor].size());
  walk(file, *release, tensors);
  if (file.at < bytes.size()) file.fail_here("the net ends, but the file goes on");
  for (size_t tensor = 0; tensor < kTensors; ++tensor)
    set_from_integers(parameters[tensor], tensors[tensor], kForms[tensor].scale);
  net->network.repack();
  return imported_chess_net(std::move(net), graph);
}

}  // namespace gradfold

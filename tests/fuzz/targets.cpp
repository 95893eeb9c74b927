#include "fuzz/targets.h"

#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "chess/files.h"
#include "chess/playouts.h"
#include "chess/sample.h"
#include "chess/writer.h"
#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/text.h"
#include "interchange/engines/engine_nets.h"
#include "interchange/foreign.h"
#include "io/images/array_files.h"
#include "io/images/pictures.h"
#include "model/file/model_file.h"
#include "model/model_state.h"
#include "model/net_model.h"
#include "support/tables.h"
#include "table/field_reader.h"
#include "table/table_access.h"

namespace gradfold::testing {
namespace {

using namespace std::string_literals;
using Seeds = std::vector<std::string>;

constexpr size_t kMostValues = 100'000;  // that are worth using, of a valid but huge input

const Context& one_thread() {
  static const Context kContext(1);
  return kContext;
}

class ScratchFile {
 public:
  ScratchFile(std::string_view bytes, std::string_view suffix)
      : path(fmt::format("{}/gradfold-fuzz-{}{}", std::filesystem::temp_directory_path().string(),
                         getpid(), suffix)) {
    std::ofstream(path, std::ios::binary) << bytes;
  }
  ~ScratchFile() { unlink(path.c_str()); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  const std::string path;
};

std::string fixture(const std::string& name) { return read_file(GRADFOLD_TESTS_FOLDER "/" + name); }

void use_table(const Table& table) {
  const RowSet rows(table.rows());
  std::vector<double> values(rows.size());
  for (size_t index = 0; index < std::min<size_t>(column_count(table), 50); ++index) {
    const Field field = infer_field(column_at(table, index), rows);
    if (field.type != FieldType::kImage) FieldReader(table, index, field).read(rows, 0, values);
  }
}

void run_table(std::string_view bytes) {
  use_table(read_table(one_thread(), ScratchFile(bytes, "").path));
}

// Reads the features of a model, where run_table reads those of the file.
void run_libsvm(std::string_view bytes) {
  static const Model kModel = train(one_thread(), sparse_and_dense(50, 30, 1).sparse,
                                    {{"target", "y"}, {"n_estimators", 1}});
  kModel.predict(one_thread(), read_table(one_thread(), ScratchFile(bytes, "").path, kModel));
}

void run_images(std::string_view bytes) {
  const ScratchFile file(bytes, "");
  const ArrayFile array = parse_array(file.path, std::string(bytes));
  const Column column("values", ColumnType::kNumber, {array.values});
  std::vector<double> values(column.rows());
  column.read(0, values);
  const Table table = read_images(one_thread(), file.path);
  const Images& images = *column_at(table, 0).images();
  std::vector<float> planes(images.shape.size());
  for (size_t index = 0; index < images.count; ++index)
    images.read(index, images.shape.channels, 0, 1, planes.data());
}

void run_picture(std::string_view bytes) { decode_picture(bytes); }

// The first byte picks the suffix.
void run_positions(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::span specs = chess::format_specs();
  const chess::FormatSpec& spec = specs[static_cast<uint8_t>(bytes[0]) % specs.size()];
  const ScratchFile file(bytes.substr(1), split(spec.suffixes, ' ').front());
  chess::for_each_record(one_thread(), chess::PositionFile(one_thread(), file.path, 512),
                         [](const chess::Record& record) {
                           [[maybe_unused]] const chess::Sample sample(record);
                           record.position.in_check();
                         });
}

Seeds position_seeds(std::initializer_list<chess::Format> formats) {
  Seeds seeds;
  for (const chess::Format format : formats) {
    const ScratchFile file("", "");
    chess::PositionWriter writer(file.path, format);
    for (const chess::Record& record :
         chess::random_games(chess::spec_of(format).encoder != nullptr ? 300 : 12, 1))
      writer.add(record);
    writer.commit();
    seeds.push_back(static_cast<char>(format) + read_file(file.path));
  }
  return seeds;
}

Seeds text_position_seeds() {
  using enum chess::Format;
  Seeds seeds = position_seeds({kPlain, kBulletText, kFens});
  const auto add = [&](chess::Format format, const char* text) {
    seeds.push_back(static_cast<char>(format) + std::string(text));
  };
  add(kPgn,
      "[Event \"?\"]\n[Result \"1-0\"]\n\n1. e4 {book} d5 {-0.31/12 0.5s} (1... e5 $1) 2. exd5!? "
      "{[%eval #-3]} Nf6 ; a remark\n3.Bb5+ {+M5/9} 1-0\n\n[Variant \"Chess960\"]\n"
      "[FEN \"1r4kr/P7/8/8/8/8/8/1RK4R w HBhb - 0 1\"]\n1. O-O-O O-O 2. axb8=Q *\n");
  add(kEpd, "r3k3/8/8/3pP3/8/8/8/4K2R w Kq d6 ce -31; hmvc 0; c9 \"1/2-1/2\";\n");
  add(kFenResult, "4k3/8/8/8/8/8/8/4K3 b - - 0 1 [0.5] 23\n4k3/8/8/8/8/8/8/4K3 w - - [1.0]\n");
  return seeds;
}

// The size of the file that run_headerless_net takes.
constexpr size_t kTinyNetBytes = 3136;

void run_headerless_net(std::string_view bytes) {
  static const GraphSpec kGraph{{{"b", "chess"},
                                 {"sums", "sparse", {"b.mover", "b.other"}, {{"size", "2"}}},
                                 {"clip", "clipped_relu"},
                                 {"pairs", "pairwise"},
                                 {"hidden", "dense", {}, {{"size", "2"}}},
                                 {"square", "squared_clipped_relu"},
                                 {"out", "dense", {}, {{"size", "1"}}}},
                                {},
                                {}};
  const Model model = load_with_shape(ScratchFile(bytes, "").path, kGraph);
  if (state_of(model).net)
    to_bullet(*state_of(model).net)->evaluate(chess::Sample(chess::random_games(1, 1).front()));
}

// The smallest net that Stockfish loads, with weights of 0.
const std::string& small_stockfish_net() {
  static const std::string kBytes = [] {
    GraphSpec graph = load_graph("nnue-sf15");
    graph.layers[1].settings["size"] = "128";
    NetModel net(graph);
    for (Parameter& tensor : net.network.parameters) tensor.set(std::vector<float>(tensor.size()));
    net.reading.scale = 600;
    return to_stockfish(net)->serialise().bytes;
  }();
  return kBytes;
}

// A whole net is too long to fuzz, so the bytes take the place of its start.
void run_stockfish(std::string_view bytes) {
  import_stockfish(std::string(small_stockfish_net()).replace(0, bytes.size(), bytes));
}

void run_model(std::string_view bytes) {
  const Model model = parse_model(bytes, "the model");
  const ModelState& state = state_of(model);
  serialise_model(model);
  const size_t width =
      is_image(state.schema) ? state.schema.features[0].shape.size() : state.schema.features.size();
  if (width > kMostValues || (state.net && state.net->network.plan.sample_floats() > kMostValues))
    return;
  for (const BlendNet& blended : state.blend_nets) {
    if (blended.net->network.plan.sample_floats() > kMostValues) return;
  }
  if (state.net && state.net->network.features) {
    const chess::Sample sample(chess::random_games(1, 1).front());
    predict_positions(one_thread(), *state.net, {&sample, 1});
    return;
  }
  if (!state.errors.bands.empty()) state.errors.intervals(std::vector{0.5}, 0.3);
  if (std::ranges::any_of(state.schema.features, [](const Field& one) { return !!one.vocabulary; }))
    return;
  std::vector<double> out(model.outputs());
  for (const double value : {0.0, 1.0, double{NAN}}) model.predict(std::vector(width, value), out);
}

// With a checksum that fits, as a crafted file would have.
void run_model_file(std::string_view bytes) {
  std::string sealed(bytes);
  const std::string_view key = R"("checksum":")";
  if (const size_t at = sealed.find(key);
      at != std::string::npos && at + key.size() + 16 <= sealed.size()) {
    const size_t digits = at + key.size();
    const std::string_view after = bytes.substr(digits + 16);
    sealed.replace(digits, 16,
                   fmt::format("{:016x}", XXH3_64bits_withSeed(after.data(), after.size(),
                                                               XXH3_64bits(bytes.data(), digits))));
  }
  run_model(sealed);
}

void run_graph(std::string_view bytes) {
  const GraphSpec graph = parse_graph(bytes, "the graph");
  print_graph(graph);
  [[maybe_unused]] const Blueprint blueprint(graph);
}

// A model with a net beside its tree, held-out errors and, if it `reads_words`, a text.
std::string blend_seed(bool reads_words) {
  const auto net = std::make_shared<NetModel>(GraphSpec{
      {{"in", "input", {}, {{"size", "2"}}}, {"out", "dense", {}, {{"size", "1"}}}}, {}, {}});
  net->network.randomise(one_thread(), 0);
  ModelParts parts{.schema = {{{"x"}, {"kind", FieldType::kCategory, {"a", "b"}}}, {"y"}},
                   .options = {},
                   .forest = {{0}, {{0, {{0, 0.5, {}, false, ~0, ~1}}, {{1}, {2}}}}},
                   .blend_nets = {{{{0}, {1, NetInput::Kind::kCode, 1}}, net, -1, 1}},
                   .errors = {std::vector{0.0, 1.0}, std::vector{1.0, 3.0}}};
  parts.options.trees.effort = Effort::kNormal;
  if (reads_words) {
    parts.schema.features.push_back(
        {.name = "text",
         .type = FieldType::kCategory,
         .vocabulary = std::make_shared<const Vocabulary>(std::vector<uint32_t>{5})});
    parts.schema.derived.push_back({2, Derived::Kind::kWords, {0, 1}});
  }
  return serialise_model(make_model(std::move(parts)));
}

Seeds model_seeds() {
  Seeds seeds;
  for (const char* name : {"trees", "table-net", "image-net", "chess-net"})
    seeds.push_back(fixture(fmt::format("model/version1/{}.gf", name)));
  for (const bool reads_words : {false, true}) seeds.push_back(blend_seed(reads_words));
  return seeds;
}

Seeds graph_seeds() {
  const GraphSpec signals{
      {{"x", "signal", {}, {{"shape", "2,9"}}},
       {"c", "conv1d", {}, {{"size", "3"}, {"kernel", "2"}, {"padding", "1,0"}}},
       {"n", "batch_norm", {}, {{"norm_momentum", "0.5"}}},
       {"p", "max_pool1d", {}, {{"kernel", "2"}}},
       {"l", "layer_norm"}},
      {},
      {}};
  const GraphSpec tiles{{{"x", "image", {}, {{"shape", "16,4,4"}}},
                         {"c", "conv", {}, {{"size", "16"}, {"kernel", "3"}, {"padding", "1"}}}},
                        {},
                        {}};
  Seeds seeds{std::string(*find_preset("nnue-sf15")), print_graph(signals), print_graph(tiles)};
  for (const std::string& bytes : model_seeds()) {
    if (const Model model = parse_model(bytes, "a seed"); state_of(model).net)
      seeds.push_back(print_graph(state_of(model).net->graph));
  }
  return seeds;
}

Seeds table_seeds() {
  return {"a,b,c\n1.5,\"x,\"\"y\"\"\n\",2024-01-31T10:00:00.5+01:00\r\n,NA,2024-02-01\n",
          "sep=;\nSales;;\n\nday;sum;ok;\n31.01.2024;1.234,5 €;yes;\n;;;\n01.02.2024;(2,5);no;\n",
          "t\tp\n1/31/24 3:04 PM\t40%\n2/1/24 11:00 AM\t5%\n",
          "# made\n,a,b,c\n0,1,\"x\\\"y\",DE\n# note\n1,2,z,NA\n2,3\n3,4\n,10,,\n",
          "5 Jan 2024|caf\xe9\nJan 6, 2024|b\n",
          "\xff\xfe"
          "a\0,\0b\0\n\0"
          "1\0,\0"
          "2\0\n\0"s,
          fixture("fuzz/table.csv.gz"),
          fixture("fuzz/table.csv.zst")};
}

}  // namespace

const std::vector<FuzzTarget>& fuzz_targets() {
  using enum chess::Format;
  static const std::vector<FuzzTarget> kTargets{
      {"table", run_table, table_seeds},
      {"libsvm", run_libsvm,
       [] {
         return Seeds{"1 0:1.5 7:2 # a remark\n0 3:-1e3 2:1\n", "2 qid:1 1:1\n0 qid:2 29:1 99:2\n"};
       }},
      {"idx", run_images,
       [] {
         return Seeds{
             "\0\0\x08\x03\0\0\0\x02\0\0\0\x02\0\0\0\x02"
             "abcdefgh"s,
             "\0\0\x0d\x03\0\0\0\x01\0\0\0\x01\0\0\0\x02"
             "ABCDEFGH"s};
       }},
      {"npy", run_images,
       [] {
         return Seeds{npy_header({2, 2, 2}) + std::string(32, 'A'),
                      npy_header({1, 5, 5, 3}) + std::string(300, 'B')};
       }},
      {"picture", run_picture,
       [] {
         return Seeds{fixture("fuzz/turned.jpg"), fixture("fuzz/cmyk.jpg"),
                      fixture("fuzz/turned.png")};
       }},
      {"chess_binary", run_positions,
       [] {
         return position_seeds({kBinpack, kPacked, kBullet, kViri, kMarlin});
       }},
      {"chess_text", run_positions, text_position_seeds},
      {"chess_weights", run_headerless_net, [] { return Seeds{std::string(kTinyNetBytes, 1)}; }},
      {"stockfish", run_stockfish, [] { return Seeds{small_stockfish_net().substr(0, 208)}; }, 150},
      {"model", run_model_file, model_seeds},
      {"graph", run_graph, graph_seeds},
      {"lightgbm", run_model,
       [] {
         return Seeds{fixture("fuzz/lightgbm.txt"), fixture("fuzz/lightgbm-linear.txt")};
       }},
      {"xgboost", run_model, [] { return Seeds{fixture("fuzz/xgboost.json")}; }},
      {"ubjson", run_model, [] { return Seeds{fixture("fuzz/xgboost.ubj")}; }},
  };
  return kTargets;
}

}  // namespace gradfold::testing

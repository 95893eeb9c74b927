#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "chess/mixing.h"
#include "chess/notation.h"
#include "chess/playouts.h"
#include "chess/stream.h"
#include "chess/writer.h"
#include "core/file_bytes.h"
#include "core/text.h"
#include "nets/inputs/chess_features.h"
#include "options/declarations.h"
#include "support/checks.h"

namespace gradfold::chess {
namespace {

class Files : public ::testing::Test {
 protected:
  Files() : records_(random_games(3000, 1)) {
    std::mt19937 random(1);
    for (size_t index = 0; index < records_.size(); ++index) {
      Record& record = records_[index];
      record.score =
          static_cast<int>(index % 7 == 0 ? random() % 65535 : 32700 + random() % 100) - 32767;
      record.result = record.position.mover == kWhite ? 1 : -1;
      if (index % 500 == 0) record.move = {};
    }
  }
  ~Files() override { std::filesystem::remove(path_); }

  const std::string& write(Format format) {
    std::filesystem::remove(path_);
    path_ = ::testing::TempDir() + "positions-" + std::to_string(getpid()) +
            split(spec_of(format).suffixes, ' ').front();
    PositionWriter writer(path_, format);
    for (const Record& record : records_) writer.add(record);
    writer.commit();
    return path_;
  }

  std::vector<Record> read(size_t piece_bytes = 1 << 20) const {
    std::vector<Record> all;
    for_each_record(context_, PositionFile(context_, path_, piece_bytes),
                    [&](const Record& record) { all.push_back(record); });
    return all;
  }

  Context context_{2};
  std::vector<Record> records_;
  std::string path_;
};

TEST_F(Files, EveryFormatRoundTripsHoweverItIsCut) {
  for (int index = 0; index <= static_cast<int>(Format::kMarlin); ++index) {
    const auto format = static_cast<Format>(index);
    SCOPED_TRACE(spec_of(format).name);
    if (format == Format::kViri)
      std::erase_if(records_, [](const Record& one) { return one.move.is_none(); });
    EXPECT_EQ(detect_format(write(format)), format);
    const std::vector<Record> whole = read();
    ASSERT_EQ(whole.size(), records_.size());
    EXPECT_TRUE(!spec_of(format).has(FormatSpec::kMoves) || whole == records_);
    for (const size_t piece_bytes : {61, 1000})
      EXPECT_TRUE(read(piece_bytes) == whole) << piece_bytes;
    std::array<std::string, 2> bullets;
    for (size_t row = 0; row < whole.size() && format != Format::kFens; ++row) {
      encode_bullet(whole[row], bullets[0]);
      encode_bullet(records_[row], bullets[1]);
    }
    EXPECT_TRUE(bullets[0] == bullets[1]);
  }
}

TEST_F(Files, DamageIsAnErrorWithItsOffsetOrElseAValidPosition) {
  records_.resize(150);
  std::mt19937 random(2);
  using enum Format;
  for (const Format format : {kBinpack, kPacked, kPlain, kBullet, kBulletText, kViri, kMarlin}) {
    const std::string whole = read_file(write(format));
    size_t refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      std::string bytes = whole;
      const size_t at = 100 + random() % (bytes.size() - 100);
      trial % 10 == 0 ? bytes.resize(at)
                      : void(bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8));
      std::ofstream(path_, std::ios::binary) << bytes;
      try {
        for (const Record& record : read(997)) parse_fen(to_fen(record), Rights::kLenient);
      } catch (const Error& error) {
        ++refused;
        ASSERT_NE(std::string(error.what()).find("byte "), std::string::npos) << error.what();
      }
    }
    EXPECT_GT(refused, 60U) << spec_of(format).name;
  }
}

TEST_F(Files, AStreamGivesEachPositionOnceAPassInAnOrderOfItsOwn) {
  for (size_t index = 0; index < records_.size(); ++index)
    records_[index].score = static_cast<int>(index);
  write(Format::kBinpack);
  const auto scores = [&](int threads, uint64_t pass, const Options& filter = {}) {
    const Context context(threads);
    const std::vector<PositionFile> files = open_positions(context, {path_, path_});
    SampleStream stream(context, files, {Filter(parse_options(filter).filters)}, 700, 0);
    stream.start_pass(pass);
    std::vector<int> all;
    std::array<Sample, 123> some;
    for (size_t count = 1; count > 0;) {
      const double done = stream.fraction_done();
      count = stream.take(some);
      EXPECT_GE(stream.fraction_done(), done);
      for (size_t i = 0; i < count; ++i) all.push_back(some[i].score);
    }
    EXPECT_EQ(stream.fraction_done(), 1);
    return all;
  };
  std::vector<int> first = scores(1, 0);
  EXPECT_EQ(scores(3, 0), first);
  EXPECT_NE(scores(1, 1), first);
  EXPECT_GT(*std::max_element(first.begin(), first.begin() + 20), 200);
  std::sort(first.begin(), first.end());
  ASSERT_EQ(first.size(), 6000U);
  for (size_t i = 0; i < first.size(); ++i) ASSERT_EQ(first[i], i / 2);
  EXPECT_EQ(scores(2, 0, {{"max_score", 9}}).size(), 20U);
}

TEST_F(Files, AShuffleThatSpillsMakesEveryOrderAsLikely) {
  std::map<std::vector<int>, int> orders;
  for (uint64_t seed = 0; seed < 2400; ++seed) {
    Shuffler shuffler(context_, 3, seed);
    for (size_t index = 1; index < 5; ++index) shuffler.add(records_[index]);
    std::vector<int> order;
    shuffler.finish([&](const Record& record) {
      order.push_back(record.ply);
      EXPECT_EQ(record, records_[record.ply]);
    });
    ++orders[order];
  }
  EXPECT_EQ(orders.size(), 24U);
  for (const auto& [order, count] : orders) EXPECT_NEAR(count, 100, 40);
}

TEST(Position, EnPassantIsKeptOnlyWhereItIsLegal) {
  const auto after = [](const char* fen, const char* move) {
    Position position = parse_fen(fen, Rights::kRead).position;
    position.play(parse_move(move, position));
    return position.en_passant;
  };
  EXPECT_EQ(after("1q5b/1r5k/4p2p/1b2P1pN/3p4/6PP/1nP3B1/1Q2B1K1 w - - 0 35", "c2c4"), kNoSquare);
  EXPECT_EQ(after("1q5b/1r4k1/4p2p/1b2P1p1/3p4/6PP/1nP3B1/1Q2B1K1 w - - 0 35", "c2c4"), 18);
  EXPECT_EQ(after("8/8/8/8/k2p3R/8/2P5/4K3 w - - 0 1", "c2c4"), kNoSquare);
}

TEST(Position, ABadFenSaysWhatIsWrong) {
  EXPECT_FAILS(parse_fen("8/8/8/8/8/8/8/K7 w - -", Rights::kRead), "one king");
  EXPECT_FAILS(parse_fen("k7/8/8/8/8/8/K7 w - -", Rights::kRead), "8 ranks");
  EXPECT_FAILS(parse_fen("k7/8/8/8/8/8/8/K6P w - -", Rights::kRead), "pawn");
  EXPECT_FAILS(parse_fen("k7/8/8/8/8/8/8/K7 x - -", Rights::kRead), "side to move");
  EXPECT_FAILS(parse_fen("k7/8/8/8/8/8/8/K6R w K -", Rights::kRead), "Chess960");
  EXPECT_EQ(parse_fen("k7/8/8/8/8/8/8/K6R w KH -", Rights::kLenient).position.castling, bit(7));
}

TEST(Features, SharedRowsAreThoseOfTheFeaturesWithoutAKing) {
  const FeatureSet with_kings({"halfkav2_hm"});
  const FeatureSet plain({.mirror = true});
  const Factoring factoring = with_kings.factoring();
  std::set<std::pair<uint32_t, uint32_t>> pairs;
  std::set<uint32_t> shared;
  std::set<uint32_t> kingless;
  for (const Record& record : random_games(3000, 2)) {
    const Sample sample(record);
    std::array<std::array<uint32_t, 32>, 4> rows{};
    with_kings.list(sample, rows[0].data(), rows[1].data());
    plain.list(sample, rows[2].data(), rows[3].data());
    for (size_t i = 0; i < sample.pieces; ++i) {
      pairs.emplace(factoring.map[rows[0][i]], rows[2][i]);
      shared.insert(factoring.map[rows[0][i]]);
      kingless.insert(rows[2][i]);
    }
  }
  EXPECT_EQ(pairs.size(), shared.size());
  EXPECT_EQ(pairs.size(), kingless.size());
}

}  // namespace
}  // namespace gradfold::chess

// Evaluates what `gradfold export --to bullet` writes for nnue-768 or nnue-pairwise, at any width.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "board.h"

constexpr int kOne = 255;    // an activation of 1
constexpr int kUnit = 64;    // a weight of 1 in the second layer
constexpr int kScale = 400;  // the net's output_scale

// The rest of the shape of nnue-pairwise.
constexpr std::array kKingBuckets{0, 1, 2, 3, 4, 4, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7,
                                  8, 8, 8, 8, 8, 8, 8, 8, 9, 9, 9, 9, 9, 9, 9, 9};
constexpr size_t kPairwiseRows = size_t{768} * (std::ranges::max(kKingBuckets) + 1);
constexpr size_t kOutputBuckets = 8;
constexpr std::array<size_t, 3> kUnits{16, 32, 1};

// The first layer's sums, as white and as black see the board.
using Accumulators = std::array<std::vector<int16_t>, 2>;

class Net {
 public:
  // The name "material" gives a net that only counts the pieces.
  explicit Net(const std::string& path = "material") {
    if (path == "material") return;
    // The file has no header, so its size must tell the shape.
    const uintmax_t size = std::filesystem::file_size(path);
    for (width_ = 8; width_ <= 8192; width_ += 8) {
      for (const bool pairwise : {false, true}) {
        pairwise_ = pairwise;
        size_t bytes = 0;
        for_each_tensor([&](auto& tensor, size_t count) { bytes += count * sizeof tensor[0]; });
        if ((bytes + 63) / 64 * 64 != size) continue;
        std::ifstream file(path, std::ios::binary);
        for_each_tensor([&](auto& tensor, size_t count) {
          tensor.resize(count);
          file.read(reinterpret_cast<char*>(tensor.data()),
                    static_cast<std::streamsize>(count * sizeof tensor[0]));
        });
        if (!file) throw std::runtime_error("cannot read " + path);
        return;
      }
    }
    throw std::runtime_error(path + " is no export of nnue-768 or nnue-pairwise");
  }

  void refresh(const Board& board, Accumulators& sums) const {
    for (const int side : {0, 1}) refresh(board, side, sums[side]);
  }

  // Takes the sums from one position to the next. Only the squares that differ cost anything,
  // unless a king has moved to another bucket or across the middle of the board.
  void update(const Board& before, const Board& board, Accumulators& sums) const {
    for (const int side : {0, 1}) {
      const View view = view_of(board, side);
      if (view != view_of(before, side)) {
        refresh(board, side, sums[side]);
        continue;
      }
      for (int square = 0; square < 64; ++square) {
        if (before.squares[square] == board.squares[square]) continue;
        add<-1>(view, before.squares[square], square, sums[side]);
        add<1>(view, board.squares[square], square, sums[side]);
      }
    }
  }

  // For the mover, in engine units.
  int value(const Board& board, const Accumulators& sums) const {
    if (width_ == 0) return material(board);
    return pairwise_ ? pairwise_value(board, sums) : plain_value(board, sums);
  }

 private:
  struct View {
    int side;
    int first_row;
    int flip;  // is XORed into each square

    bool operator==(const View&) const = default;
  };

  // Calls visit(tensor, its length) in the file's order.
  void for_each_tensor(const auto& visit) {
    visit(table_, (pairwise_ ? kPairwiseRows : 768) * width_);
    visit(bias_, width_);
    if (!pairwise_) return visit(output_, 2 * width_ + 1);
    visit(first_weights_, kOutputBuckets * kUnits[0] * width_);
    for (size_t layer = 0; layer < kUnits.size(); ++layer) {
      if (layer > 0) visit(weights_[layer], kOutputBuckets * kUnits[layer] * kUnits[layer - 1]);
      visit(biases_[layer], kOutputBuckets * kUnits[layer]);
    }
  }

  View view_of(const Board& board, int side) const {
    if (!pairwise_) return {side, 0, 56 * side};
    const int flip = (56 * side) ^ (board.kings[side] % 8 > 3 ? 7 : 0);
    const int king = board.kings[side] ^ flip;
    return {side, 768 * kKingBuckets[king / 8 * 4 + king % 8], flip};
  }

  template <int kSign>
  void add(View view, int piece, int square, std::vector<int16_t>& sum) const {
    if (piece == kNone) return;
    const int row = view.first_row + 64 * ((piece + 6 * view.side) % 12) + (square ^ view.flip);
    const int16_t* weights = table_.data() + row * width_;
    for (size_t i = 0; i < width_; ++i) sum[i] = static_cast<int16_t>(sum[i] + kSign * weights[i]);
  }

  void refresh(const Board& board, int side, std::vector<int16_t>& sum) const {
    sum = bias_;
    for (int square = 0; square < 64; ++square)
      add<1>(view_of(board, side), board.squares[square], square, sum);
  }

  static int active(int16_t sum) { return std::clamp<int16_t>(sum, 0, kOne); }

  static int material(const Board& board) {
    constexpr std::array kValues{100, 320, 330, 500, 900, 0};
    int total = 0;
    for (const int8_t piece : board.squares) {
      if (piece != kNone)
        total += piece / 6 == board.mover ? kValues[piece % 6] : -kValues[piece % 6];
    }
    return total;
  }

  int plain_value(const Board& board, const Accumulators& sums) const {
    int64_t total = 0;
    for (const int other : {0, 1}) {
      const std::vector<int16_t>& sum = sums[board.mover ^ other];
      for (size_t i = 0; i < width_; ++i)
        total += int64_t{active(sum[i])} * active(sum[i]) * output_[other * width_ + i];
    }
    return static_cast<int>((total / kOne + output_.back()) * kScale / kOne / kUnit);
  }

  int pairwise_value(const Board& board, const Accumulators& sums) const {
    const size_t pieces = 64 - std::ranges::count(board.squares, kNone);
    const size_t bucket = std::min((pieces - 2) / (32 / kOutputBuckets), kOutputBuckets - 1);
    const size_t half = width_ / 2;
    std::vector<uint8_t> products(width_);
    for (const int other : {0, 1}) {
      const int16_t* sum = sums[board.mover ^ other].data();
      uint8_t* out = &products[other * half];
      for (size_t i = 0; i < half; ++i)
        out[i] = (active(sum[i]) * active(sum[half + i]) + 256) >> 9;
    }
    std::array<double, std::ranges::max(kUnits)> in{}, out{};
    for (size_t layer = 0; layer < kUnits.size(); ++layer) {
      for (size_t unit = 0; unit < kUnits[layer]; ++unit) {
        const size_t row = bucket * kUnits[layer] + unit;
        double sum = 0;
        if (layer == 0) {
          int32_t whole = 0;
          for (size_t i = 0; i < width_; ++i)
            whole += products[i] * first_weights_[row * width_ + i];
          sum = whole * (512.0 / (kOne * kOne * kUnit));
        }
        for (size_t i = 0; layer > 0 && i < kUnits[layer - 1]; ++i)
          sum += in[i] * weights_[layer][row * kUnits[layer - 1] + i];
        out[unit] = sum + biases_[layer][row];
      }
      for (size_t unit = 0; unit < kUnits[layer]; ++unit) {
        const double clipped = std::clamp(out[unit], 0.0, 1.0);
        in[unit] = clipped * clipped;
      }
    }
    return static_cast<int>(out[0] * kScale);
  }

  size_t width_ = 0;
  bool pairwise_ = false;
  std::vector<int16_t> table_;
  std::vector<int16_t> bias_;
  std::vector<int16_t> output_;  // of nnue-768: the mover's weights, the other's, and the bias
  std::vector<int8_t> first_weights_;
  std::array<std::vector<float>, kUnits.size()> weights_;  // the first is unused
  std::array<std::vector<float>, kUnits.size()> biases_;
};

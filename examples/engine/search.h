// Alpha-beta search, deepened a ply at a time, with captures played out at its leaves.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "net.h"

constexpr int kMate = 100000;
constexpr int kMostPlies = 96;

struct Game {
  void play(Move move) {
    earlier.push_back(board.key());
    board = board.after(move);
  }

  Board board;
  std::vector<uint64_t> earlier = {};  // the keys of the positions before this one
};

struct Limits {
  int depth = kMostPlies / 2;
  int64_t nodes = INT64_MAX;
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  const std::atomic<bool>* stop = nullptr;
};

struct Found {
  Move move = {};
  int score = 0;
  int depth = 0;
  int64_t nodes = 0;
};

class Search {
 public:
  Search(const Net& net, const Game& game, Limits limits)
      : net_(net), root_(game.board), keys_(game.earlier), limits_(limits) {}

  // Calls `report` after each whole depth.
  Found run(const std::function<void(const Found&)>& report = [](const Found&) {}) {
    const std::vector<Move> legal = root_.legal_moves();
    if (legal.empty()) return {};
    found_.move = legal.front();
    net_.refresh(root_, sums_[0]);
    while (found_.depth < limits_.depth) {
      found_.score = search(root_, ++found_.depth, 0, -kMate, kMate);
      if (is_over_) break;
      report(found_);
    }
    return found_;
  }

 private:
  bool must_stop() {
    const bool looks_up = ++found_.nodes % 256 == 0;
    is_over_ = is_over_ || found_.nodes > limits_.nodes ||
               (looks_up && ((limits_.stop != nullptr && *limits_.stop) ||
                             std::chrono::steady_clock::now() > limits_.deadline));
    return is_over_;
  }

  // The remembered move comes first, and then captures of large pieces by small ones.
  static std::vector<Move> ordered_moves(const Board& board, Move remembered, bool quiet_too) {
    const auto urgency = [&](Move move) {
      const int gain = board.squares[move.to] % 6 + 1 + (move.promotion == kQueen ? kQueen : 0);
      return gain == 0 ? 0 : 8 * gain - board.squares[move.from] % 6;
    };
    std::vector<Move> moves = board.moves();
    if (!quiet_too) std::erase_if(moves, [&](Move move) { return urgency(move) == 0; });
    std::ranges::stable_sort(moves, std::greater(),
                             [&](Move move) { return move == remembered ? 999 : urgency(move); });
    return moves;
  }

  int search(const Board& board, int depth, int ply, int alpha, int beta) {
    if (must_stop()) return 0;
    const uint64_t key = board.key();
    if (ply > 0 && (board.clock >= 100 || std::ranges::count(keys_, key) > 0)) return 0;
    const bool in_check = board.in_check(board.mover);
    const bool tries_all = depth > 0 || in_check;
    int best = ply - kMate;
    if (!tries_all || ply == kMostPlies) {
      best = std::clamp(net_.value(board, sums_[ply]), -kMate / 2, kMate / 2);
      if (best >= beta || ply == kMostPlies) return best;
    }
    Move& remembered = best_moves_[key % best_moves_.size()];
    bool has_moved = false;
    keys_.push_back(key);
    for (const Move move : ordered_moves(board, ply == 0 ? found_.move : remembered, tries_all)) {
      const Board next = board.after(move);
      if (next.in_check(board.mover)) continue;
      has_moved = true;
      sums_[ply + 1] = sums_[ply];
      net_.update(board, next, sums_[ply + 1]);
      const int score = -search(next, depth - 1, ply + 1, -beta, -std::max(alpha, best));
      if (is_over_) break;
      if (score > std::max(alpha, best)) (ply == 0 ? found_.move : remembered) = move;
      best = std::max(best, score);
      if (best >= beta) break;
    }
    keys_.pop_back();
    return has_moved || in_check || !tries_all ? best : 0;
  }

  const Net& net_;
  Board root_;
  std::vector<uint64_t> keys_;
  Limits limits_;
  Found found_;
  bool is_over_ = false;
  std::vector<Accumulators> sums_ = std::vector<Accumulators>(kMostPlies + 1);  // by ply
  std::vector<Move> best_moves_ = std::vector<Move>(16384);                     // by key
};

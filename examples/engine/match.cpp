// Plays two nets against each other with the example engine's search, and prints the Elo
// difference.
//
//   match FIRST SECOND [PAIRS [NODES]]
//
// Each net is an export, or "material". A pair of games starts from eight random plies, once with
// each colour. Every move gets the same number of nodes, so the result does not depend on the
// machine.
#include <cmath>
#include <cstdio>
#include <random>
#include <thread>

#include "search.h"

namespace {

// Skips openings in which a side is about to lose material.
Game random_opening(uint64_t seed) {
  std::mt19937_64 random(seed);
  for (;;) {
    Game game{Board()};
    for (auto legal = game.board.legal_moves(); !legal.empty(); legal = game.board.legal_moves()) {
      if (game.earlier.size() < 8) {
        game.play(legal[random() % legal.size()]);
        continue;
      }
      if (std::abs(Search(Net(), game, {.depth = 2}).run().score) < 100) return game;
      break;
    }
  }
}

// Returns white's half points. The rules of fifty moves and of repetition end every game.
int play(Game game, const Net& white, const Net& black, int64_t nodes) {
  for (const Board& board = game.board;;) {
    if (board.legal_moves().empty()) return board.in_check(board.mover) ? 2 * board.mover : 1;
    if (board.clock >= 100 || std::ranges::count(game.earlier, board.key()) >= 2) return 1;
    game.play(Search(board.mover == 0 ? white : black, game, {.nodes = nodes}).run().move);
  }
}

// At a share of 0 or 1 it is infinite.
double elo(double share) { return -400 * std::log10(1 / std::clamp(share, 0.0, 1.0) - 1) + 0.0; }

// Two games from one opening are not independent, so the error is that of the pairs' mean.
void print_result(const std::vector<std::array<int, 2>>& pairs) {
  const auto count = static_cast<double>(pairs.size());
  std::array<int, 3> games{};
  double mean = 0;
  double squares = 0;
  for (const auto [as_white, as_black] : pairs) {
    ++games[as_white];
    ++games[as_black];
    const double share = (as_white + as_black) / 4.0;
    mean += share;
    squares += share * share;
  }
  mean /= count;
  const double error = 1.96 * std::sqrt(std::max(squares / count - mean * mean, 0.0) / (count - 1));
  std::printf("wins %d, draws %d, losses %d\nElo %+.0f, 95%% interval %+.0f to %+.0f\n", games[2],
              games[1], games[0], elo(mean), elo(mean - error), elo(mean + error));
}

}  // namespace

int main(int argc, char** argv) try {
  const int64_t count = argc > 3 ? std::strtoll(argv[3], nullptr, 10) : 100;
  const int64_t nodes = argc > 4 ? std::strtoll(argv[4], nullptr, 10) : 5000;
  if (argc < 3 || argc > 5 || count < 2 || nodes < 1)
    throw std::runtime_error("usage: match FIRST SECOND [PAIRS, from 2 [NODES]]");
  const Net first(argv[1]);
  const Net second(argv[2]);
  std::vector<std::array<int, 2>> pairs(count);  // the first net's half points
  std::atomic<size_t> next = 0;
  std::vector<std::thread> threads(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (size_t pair = next++; pair < pairs.size(); pair = next++) {
        const Game opening = random_opening(pair);
        pairs[pair] = {play(opening, first, second, nodes),
                       2 - play(opening, second, first, nodes)};
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  print_result(pairs);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

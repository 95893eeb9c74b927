// A UCI chess engine that plays with an exported net. It needs no library:
//
//   c++ -std=c++20 -O3 -march=native -pthread engine.cpp -o engine && ./engine net.bin
//
// Besides UCI, "eval" prints the position's value for the mover, and "go perft N" counts its paths.
#include <iostream>
#include <map>
#include <thread>

#include "search.h"

namespace {

// One write, so that the lines of two threads do not mix.
void say(const std::string& line) { std::cout << line + '\n' << std::flush; }

int64_t count_paths(const Board& board, int64_t depth) {
  if (depth == 0) return 1;
  int64_t paths = 0;
  for (const Move move : board.legal_moves()) paths += count_paths(board.after(move), depth - 1);
  return paths;
}

void report(const Found& found) {
  const int plies = kMate - std::abs(found.score);
  say("info depth " + std::to_string(found.depth) + " nodes " + std::to_string(found.nodes) +
      (plies > kMostPlies
           ? " score cp " + std::to_string(found.score)
           : " score mate " + std::to_string((found.score > 0 ? plies + 1 : -plies) / 2)) +
      " pv " + found.move.text());
}

class Engine {
 public:
  explicit Engine(const std::string& path) : net_(path) { net_.refresh(game_.board, sums_); }
  ~Engine() { stop(); }

  void obey(const std::string& command, std::istringstream& words) {
    if (command == "uci") {
      say("id name Gradfold example\nid author Gradfold\n"
          "option name EvalFile type string default <empty>\nuciok");
    }
    if (command == "isready") say("readyok");
    if (command == "stop") stop();
    if (command == "setoption") set_option(words);
    if (command == "position") set_position(words);
    if (command == "go") go(words);
    if (command == "eval") say("eval " + std::to_string(net_.value(game_.board, sums_)));
  }

 private:
  void stop() {
    stop_ = true;
    stop_.notify_all();
    if (thinker_.joinable()) thinker_.join();
    stop_ = false;
  }

  void set_option(std::istringstream& words) {
    std::string word, name, path;
    std::getline(words >> word >> name >> word >> std::ws, path);
    if (name != "EvalFile" || path == "<empty>") return;
    stop();
    net_ = Net(path);
    net_.refresh(game_.board, sums_);
  }

  void set_position(std::istringstream& words) {
    std::string kind, fen, word;
    for (words >> kind; words >> word && word != "moves";) fen += word + ' ';
    game_ = {Board(kind == "startpos" ? kStartFen : fen)};
    net_.refresh(game_.board, sums_);
    while (words >> word) {
      const Board before = game_.board;
      const std::vector<Move> legal = before.legal_moves();
      const auto move = std::ranges::find(legal, word, &Move::text);
      if (move == legal.end()) throw std::runtime_error(word + " is not a legal move");
      game_.play(*move);
      net_.update(before, game_.board, sums_);
    }
  }

  void go(std::istringstream& words) {
    stop();
    std::map<std::string, int64_t> given;
    for (std::string word; words >> word;) {
      if (word != "infinite") words >> given[word];
    }
    if (given.contains("perft"))
      return say("nodes " + std::to_string(count_paths(game_.board, given["perft"])));
    const std::string side = game_.board.mover == 0 ? "w" : "b";
    if (given.contains(side + "time"))
      given["movetime"] =
          std::min(given[side + "time"] / 25 + given[side + "inc"] / 2, given[side + "time"] / 2);
    Limits limits{.stop = &stop_};
    if (given.contains("depth"))
      limits.depth = static_cast<int>(std::min<int64_t>(given["depth"], limits.depth));
    if (given.contains("nodes")) limits.nodes = given["nodes"];
    if (given.contains("movetime"))
      limits.deadline =
          std::chrono::steady_clock::now() + std::chrono::milliseconds(given["movetime"]);
    thinker_ = std::thread(
        [this, search = Search(net_, game_, limits), endless = given.empty()]() mutable {
          const Move best = search.run(report).move;
          if (endless) stop_.wait(false);
          say("bestmove " + best.text());
        });
  }

  Net net_;
  Game game_{Board()};
  Accumulators sums_;
  std::atomic<bool> stop_ = false;
  std::thread thinker_;
};

}  // namespace

int main(int argc, char** argv) try {
  Engine engine(argc > 1 ? argv[1] : "material");
  for (std::string line, command; std::getline(std::cin, line);) {
    std::istringstream words(line);
    if (words >> command) engine.obey(command, words);
    if (command == "quit") break;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

#pragma once

#include <utility>

#include "gradfold/api.h"

namespace gradfold {

// Reaches private members of public classes, by templates so that the core need not include them.
struct Internals {
  static auto& pool(auto& context) { return *context.pool_; }
  static auto& device(auto& context) { return context.device_; }
  static auto& usual_target(auto& table) { return table.usual_target_; }
  static auto& values(auto& options) { return options.values_; }
  static auto& held(auto& value) { return value.held_; }
  static auto& columns(auto& table) { return table.columns_; }
  static auto& file(auto& table) { return table.file_; }
  static auto& parts(auto& table) { return table.parts_; }
  static auto& own(auto& table) { return table.own_; }
  static auto& state(auto& model) { return *model.state_; }
  static auto visit(const auto& indices, const auto& visitor) { return indices.visit(visitor); }

  template <class Class, class Argument>
  static Class make(Argument&& argument) {
    return Class(std::forward<Argument>(argument));
  }
};

}  // namespace gradfold

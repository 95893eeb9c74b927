// Forms in which UTF-8 texts are compared. Bytes that are not UTF-8 stay as they are.
#pragma once

#include <string>
#include <string_view>

namespace gradfold {

// Normal form C, which is the same whether an accent is part of its letter or follows it.
std::string composed(std::string_view text);

// Also the same in any case, and for variants such as a full-width letter or a no-break space.
std::string folded(std::string_view text);

bool is_ascii(std::string_view text);

}  // namespace gradfold

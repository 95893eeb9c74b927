// Decompresses gzip and zstd, which are recognised by their first bytes.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace gradfold {

bool is_compressed(std::string_view bytes);

// Calls `take` on each block of output, with the count of `bytes` read so far. Errors name `path`.
void decompress(const std::string& path, std::string_view bytes,
                const std::function<void(std::string_view out, size_t read)>& take);

// The first `count` bytes of the output, or fewer if the input ends or is damaged.
std::string decompress_start(std::string_view bytes, size_t count);

}  // namespace gradfold

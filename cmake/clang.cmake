# Clang with libc++, as on macOS.
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)
include("${CMAKE_CURRENT_LIST_DIR}/fetched_sources.cmake")

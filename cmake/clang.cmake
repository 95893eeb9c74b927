# Clang with libc++, as on macOS.
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)
# GNU ld would apply the tests' --wrap to libc++ itself.
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
include("${CMAKE_CURRENT_LIST_DIR}/fetched_sources.cmake")

# Finds each dependency on the system, or else builds it from a pinned, hash-checked archive.
# -DGRADFOLD_SOURCE_<name>=<folder> supplies an unpacked archive in place of the download.

option(GRADFOLD_DOWNLOAD "Download the dependencies that are not installed" ON)
set(gradfold_missing "")

# Sets `source` to the dependency's unpacked sources. If they cannot be had, it is empty and the
# Debian package joins `gradfold_missing`.
function(gradfold_download name debian_package url sha256)
  set(folder "${PROJECT_BINARY_DIR}/downloads/${name}-${sha256}")
  if(NOT GRADFOLD_SOURCE_${name} AND NOT EXISTS "${folder}")
    set(actual "")
    if(GRADFOLD_DOWNLOAD AND NOT gradfold_missing)  # after one failure, do not wait for the others
      message(STATUS "${name} is not installed; downloading ${url}")
      file(DOWNLOAD "${url}" "${folder}.tar.gz" STATUS status INACTIVITY_TIMEOUT 20 TIMEOUT 300
           TLS_VERIFY ON)
      if(status MATCHES "^0;")
        file(SHA256 "${folder}.tar.gz" actual)
      endif()
    endif()
    if(NOT actual STREQUAL sha256)
      set(source "" PARENT_SCOPE)
      set(gradfold_missing "${gradfold_missing} ${debian_package}" PARENT_SCOPE)
      return()
    endif()
    file(ARCHIVE_EXTRACT INPUT "${folder}.tar.gz" DESTINATION "${folder}.part")
    file(GLOB unpacked "${folder}.part/*")
    file(RENAME "${unpacked}" "${folder}")
  endif()
  if(GRADFOLD_SOURCE_${name})
    set(folder "${GRADFOLD_SOURCE_${name}}")
  endif()
  set(source "${folder}" PARENT_SCOPE)
endfunction()

# Builds `source` as static libraries, with the listed options off.
function(gradfold_build name)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(BUILD_SHARED_LIBS OFF)
  foreach(option IN LISTS ARGN)
    set(${option} OFF CACHE BOOL "" FORCE)
  endforeach()
  add_subdirectory("${source}" "${PROJECT_BINARY_DIR}/downloads/${name}-build" EXCLUDE_FROM_ALL SYSTEM)
endfunction()

# Defines gradfold_<name> for a header-only library. `subfolder` holds the archive's headers.
macro(gradfold_headers name header subfolder)
  find_path(GRADFOLD_INCLUDE_${name} "${header}")
  set(include "${GRADFOLD_INCLUDE_${name}}")
  if(NOT include OR GRADFOLD_SOURCE_${name})
    gradfold_download(${name} ${ARGN})
    set(include "${source}/${subfolder}")
  endif()
  add_library(gradfold_${name} INTERFACE)
  target_include_directories(gradfold_${name} SYSTEM INTERFACE "${include}")
endmacro()

# Finds a package, or else builds it with the options after `sha256` off.
macro(gradfold_package name version debian_package url sha256)
  if(NOT GRADFOLD_SOURCE_${name})
    find_package(${name} QUIET)
  endif()
  if(NOT ${name}_FOUND OR ${name}_VERSION VERSION_LESS ${version})
    gradfold_download(${name} ${debian_package} ${url} ${sha256})
    if(source)
      gradfold_build(${name} ${ARGN})
    endif()
  endif()
endmacro()

find_package(Threads REQUIRED)
gradfold_package(hwy 1.0.3 libhwy-dev
  https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz
  e72241ac9524bb653ae52ced768b508045d4438726a303f10181a38f764a453c
  HWY_ENABLE_TESTS HWY_ENABLE_EXAMPLES HWY_ENABLE_INSTALL)
gradfold_package(TBB 2021.5 libtbb-dev
  https://github.com/uxlfoundation/oneTBB/archive/refs/tags/v2023.1.0.tar.gz
  191288b52e1e6b17198000b64d77d194bb65e791be46ebc606e9b091781e2070
  TBB_TEST TBB_STRICT TBBMALLOC_BUILD TBB_INSTALL TBB_ENABLE_IPO)
gradfold_package(fmt 9 libfmt-dev
  https://github.com/fmtlib/fmt/archive/12.2.0.tar.gz
  8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0
  FMT_INSTALL FMT_MODULE)
gradfold_package(ZLIB 0 zlib1g-dev
  https://github.com/madler/zlib/releases/download/v1.3.2/zlib-1.3.2.tar.gz
  bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16
  ZLIB_BUILD_TESTING ZLIB_BUILD_EXAMPLES ZLIB_INSTALL)
if(TARGET zlibstatic AND NOT ZLIB_FOUND)
  set(gradfold_zlib zlibstatic)
  set(zlib_to_build zlibstatic)
  set(zlib_for_png "-DZLIB_INCLUDE_DIR=${source}" "-DZLIB_LIBRARY=$<TARGET_FILE:zlibstatic>")
  target_include_directories(zlibstatic SYSTEM INTERFACE "$<BUILD_INTERFACE:${source}>")
else()
  set(gradfold_zlib ZLIB::ZLIB)
endif()
# Finds a picture library, or else builds the static `archive` as a project of its own, which is the
# only way that libjpeg-turbo allows. The options after `sha256` configure it.
function(gradfold_codec name archive debian_package url sha256)
  if(NOT GRADFOLD_SOURCE_${name})
    find_package(${name} QUIET)
  endif()
  add_library(gradfold_${name} INTERFACE)
  if(${name}_FOUND)
    target_link_libraries(gradfold_${name} INTERFACE ${name}::${name})
    return()
  endif()
  gradfold_download(${name} ${debian_package} ${url} ${sha256})
  set(gradfold_missing "${gradfold_missing}" PARENT_SCOPE)
  if(NOT source)
    return()
  endif()
  include(ExternalProject)
  set(prefix "${PROJECT_BINARY_DIR}/downloads/${name}-installed")
  ExternalProject_Add(${name}_build SOURCE_DIR "${source}" PREFIX "${prefix}" DEPENDS ${zlib_to_build}
    BUILD_BYPRODUCTS "${prefix}/lib/${archive}"
    CMAKE_ARGS "-DCMAKE_INSTALL_PREFIX=${prefix}" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release
               "-DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}" -DCMAKE_POSITION_INDEPENDENT_CODE=ON ${ARGN})
  add_dependencies(gradfold_${name} ${name}_build)
  target_include_directories(gradfold_${name} SYSTEM INTERFACE "${prefix}/include")
  target_link_libraries(gradfold_${name} INTERFACE "${prefix}/lib/${archive}" ${gradfold_zlib})
endfunction()

gradfold_codec(PNG libpng16.a libpng-dev
  https://downloads.sourceforge.net/project/libpng/libpng16/1.6.59/libpng-1.6.59.tar.gz
  86a3e4b501f7f50e392c4e456ea158893e9a595b1c63eb88c7bb9f6cf8772dad
  -DPNG_SHARED=OFF -DPNG_TESTS=OFF -DPNG_TOOLS=OFF ${zlib_for_png})
gradfold_codec(JPEG libjpeg.a libjpeg-dev
  https://github.com/libjpeg-turbo/libjpeg-turbo/archive/3.2.0.tar.gz
  980dd81f425082aa6d7c9e47fef27554ce7a9ffc8e2f6e863b97d263c5c50858
  -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DWITH_TOOLS=OFF -DWITH_TESTS=OFF)
# Debian's static libzstd is not position-independent, so the shared one is used.
find_library(GRADFOLD_ZSTD_LIBRARY zstd)
gradfold_headers(zstd zstd.h lib libzstd-dev
  https://github.com/facebook/zstd/releases/download/v1.5.7/zstd-1.5.7.tar.gz
  eb33e51f49a15e023950cd7825ca74a4a2b43db8354825ac24fc1b7ee09e6fa3)
if(GRADFOLD_INCLUDE_zstd AND NOT GRADFOLD_SOURCE_zstd)
  target_link_libraries(gradfold_zstd INTERFACE "${GRADFOLD_ZSTD_LIBRARY}")
elseif(source)
  file(GLOB zstd_sources "${source}/lib/common/*.c" "${source}/lib/decompress/*.c")
  add_library(zstd_decoder STATIC ${zstd_sources})
  target_compile_definitions(zstd_decoder PRIVATE ZSTD_DISABLE_ASM)
  target_link_libraries(gradfold_zstd INTERFACE zstd_decoder)
endif()
find_library(GRADFOLD_UTF8PROC_LIBRARY utf8proc)
gradfold_headers(utf8proc utf8proc.h . libutf8proc-dev
  https://github.com/JuliaStrings/utf8proc/archive/v2.11.3.tar.gz
  abfed50b6d4da51345713661370290f4f4747263ee73dc90356299dfc7990c78)
if(GRADFOLD_INCLUDE_utf8proc AND NOT GRADFOLD_SOURCE_utf8proc)
  target_link_libraries(gradfold_utf8proc INTERFACE "${GRADFOLD_UTF8PROC_LIBRARY}")
elseif(source)
  add_library(utf8proc_static STATIC "${source}/utf8proc.c")
  target_compile_definitions(utf8proc_static PUBLIC UTF8PROC_STATIC)
  target_link_libraries(gradfold_utf8proc INTERFACE utf8proc_static)
endif()
find_package(Iconv REQUIRED)
find_package(ICU 60 REQUIRED COMPONENTS uc i18n data)
gradfold_headers(cli11 CLI/CLI.hpp include libcli11-dev
  https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
  46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)
gradfold_headers(json nlohmann/json.hpp include nlohmann-json3-dev
  https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
  4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187)
gradfold_headers(fast_float fast_float/fast_float.h include libfast-float-dev
  https://github.com/fastfloat/fast_float/archive/v8.1.0.tar.gz
  4bfabb5979716995090ce68dce83f88f99629bc17ae280eae79311c5340143e1)
gradfold_headers(toml toml++/toml.h include libtomlplusplus-dev
  https://github.com/marzer/tomlplusplus/archive/refs/tags/v3.3.0.tar.gz
  fc1a5eb410f3c67e90e5ad1264a1386d020067cfb01b633cc8c0441789aa6cf2)
gradfold_headers(xxhash xxhash.h . libxxhash-dev
  https://github.com/Cyan4973/xxHash/archive/v0.8.3.tar.gz
  aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80)
target_compile_definitions(gradfold_xxhash INTERFACE XXH_INLINE_ALL)
if(GRADFOLD_TESTS)
  gradfold_package(GTest 1.11 libgtest-dev
    https://github.com/google/googletest/archive/refs/tags/v1.18.0.tar.gz
    6e3191c1455468b3fc35a417fb565c1c5071aee1b7e7f85e30cf48a98d37d8b5
    BUILD_GMOCK INSTALL_GTEST)
endif()

if(gradfold_missing)
  message(FATAL_ERROR
    "Some dependencies are not installed and could not be downloaded. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install${gradfold_missing}\n")
endif()

if(TARGET hwy_contrib)
  set(gradfold_highway hwy hwy_contrib)
else()
  set(gradfold_highway hwy::hwy hwy::hwy_contrib)
endif()

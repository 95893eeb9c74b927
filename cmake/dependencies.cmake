# Finds each library on the system, or else downloads a pinned archive and links it statically.
# -DFETCHCONTENT_SOURCE_DIR_<NAME>=<folder> supplies an unpacked archive in place of both.
# `SOURCE_SUBDIR none` keeps an archive's own CMakeLists.txt out of this build.
include(ExternalProject)
include(FetchContent)
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

# The arguments after the Debian package, if there is one, are those of FetchContent_Declare.
# Sets <name>_SOURCE_DIR, which is empty for a library of the system.
function(gradfold_dependency name debian_package)
  if(debian_package)
    message(STATUS "Finding or downloading ${name}. On Debian: sudo apt-get install ${debian_package}")
  endif()
  # These policies let plain variables set the libraries' options.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
  foreach(option BUILD_SHARED_LIBS FMT_MODULE HWY_ENABLE_TESTS PNG_SHARED TBBMALLOC_BUILD TBB_ENABLE_IPO
                 TBB_STRICT TBB_TEST ZLIB_BUILD_SHARED ZLIB_BUILD_TESTING ZSTD_BUILD_COMPRESSION
                 ZSTD_BUILD_DICTBUILDER ZSTD_BUILD_PROGRAMS ZSTD_LEGACY_SUPPORT)
    set(${option} OFF)
  endforeach()
  set(SKIP_INSTALL_ALL ON)  # an option of libpng
  # FetchContent would set <name>_DIR, which makes an older oneTBB look for an installed copy of itself.
  string(TOUPPER ${name} capitals)
  if(FETCHCONTENT_SOURCE_DIR_${capitals})
    set(FETCHCONTENT_TRY_FIND_PACKAGE_MODE NEVER)
  endif()
  FetchContent_Declare(${name} SYSTEM INACTIVITY_TIMEOUT 20 ${ARGN})
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR downloaded_source)
  set(${name}_SOURCE_DIR "${downloaded_source}" PARENT_SCOPE)
endfunction()

# Defines `target` as the static `archives` that a library's own build installs in <INSTALL_DIR>/lib.
# The other arguments are those of ExternalProject_Add.
function(gradfold_build_apart target archives)
  set(prefix "${FETCHCONTENT_BASE_DIR}/${target}")
  list(TRANSFORM archives PREPEND "${prefix}/lib/")
  ExternalProject_Add(${target}_build PREFIX "${prefix}" BUILD_BYPRODUCTS ${archives} ${ARGN})
  add_dependencies(${target} ${target}_build)
  target_include_directories(${target} SYSTEM INTERFACE "${prefix}/include")
  target_link_libraries(${target} INTERFACE ${archives})
endfunction()

find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)

gradfold_dependency(hwy libhwy-dev
  URL https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz
  URL_HASH SHA256=e72241ac9524bb653ae52ced768b508045d4438726a303f10181a38f764a453c
  FIND_PACKAGE_ARGS 1.0.3)
if(hwy_SOURCE_DIR)
  add_library(hwy::hwy ALIAS hwy)
  add_library(hwy::hwy_contrib ALIAS hwy_contrib)
endif()

gradfold_dependency(TBB libtbb-dev
  URL https://github.com/uxlfoundation/oneTBB/archive/refs/tags/v2023.1.0.tar.gz
  URL_HASH SHA256=191288b52e1e6b17198000b64d77d194bb65e791be46ebc606e9b091781e2070
  FIND_PACKAGE_ARGS 2021.5)

gradfold_dependency(fmt libfmt-dev
  URL https://github.com/fmtlib/fmt/archive/12.2.0.tar.gz
  URL_HASH SHA256=8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0
  FIND_PACKAGE_ARGS 9)

gradfold_dependency(CLI11 libcli11-dev
  URL https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
  URL_HASH SHA256=46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da
  FIND_PACKAGE_ARGS 2)

gradfold_dependency(nlohmann_json nlohmann-json3-dev
  URL https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
  URL_HASH SHA256=4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187
  FIND_PACKAGE_ARGS 3)

gradfold_dependency(FastFloat libfast-float-dev
  URL https://github.com/fastfloat/fast_float/archive/v8.1.0.tar.gz
  URL_HASH SHA256=4bfabb5979716995090ce68dce83f88f99629bc17ae280eae79311c5340143e1
  FIND_PACKAGE_ARGS CONFIG)

gradfold_dependency(tomlplusplus libtomlplusplus-dev
  URL https://github.com/marzer/tomlplusplus/archive/refs/tags/v3.3.0.tar.gz
  URL_HASH SHA256=fc1a5eb410f3c67e90e5ad1264a1386d020067cfb01b633cc8c0441789aa6cf2
  FIND_PACKAGE_ARGS 3.3)
# The headers alone, because a compiled toml++ would ignore the macros that Gradfold sets.
add_library(gradfold_toml INTERFACE)
target_include_directories(gradfold_toml SYSTEM INTERFACE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

gradfold_dependency(xxHash libxxhash-dev
  URL https://github.com/Cyan4973/xxHash/archive/v0.8.3.tar.gz
  URL_HASH SHA256=aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80
  FIND_PACKAGE_ARGS MODULE)
add_library(gradfold_xxhash INTERFACE)
target_include_directories(gradfold_xxhash SYSTEM INTERFACE
  $<IF:$<BOOL:${xxHash_SOURCE_DIR}>,${xxHash_SOURCE_DIR},${xxHash_INCLUDE_DIR}>)
target_compile_definitions(gradfold_xxhash INTERFACE XXH_INLINE_ALL)

gradfold_dependency(zstd libzstd-dev
  URL https://github.com/facebook/zstd/releases/download/v1.5.7/zstd-1.5.7.tar.gz
  URL_HASH SHA256=eb33e51f49a15e023950cd7825ca74a4a2b43db8354825ac24fc1b7ee09e6fa3
  SOURCE_SUBDIR build/cmake FIND_PACKAGE_ARGS CONFIG)
# Debian's static libzstd is not position-independent.
set(gradfold_zstd $<IF:$<BOOL:${zstd_SOURCE_DIR}>,libzstd_static,zstd::libzstd_shared>)

gradfold_dependency(ZLIB zlib1g-dev
  URL https://github.com/madler/zlib/releases/download/v1.3.2/zlib-1.3.2.tar.gz
  URL_HASH SHA256=bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16
  FIND_PACKAGE_ARGS MODULE)
if(ZLIB_SOURCE_DIR)
  add_library(ZLIB::ZLIB ALIAS zlibstatic)
  set(ZLIB_INCLUDE_DIRS "${ZLIB_SOURCE_DIR}")  # libpng reads it
endif()

gradfold_dependency(PNG libpng-dev
  URL https://downloads.sourceforge.net/project/libpng/libpng16/1.6.59/libpng-1.6.59.tar.gz
  URL_HASH SHA256=86a3e4b501f7f50e392c4e456ea158893e9a595b1c63eb88c7bb9f6cf8772dad
  FIND_PACKAGE_ARGS MODULE)
if(PNG_SOURCE_DIR)
  add_library(PNG::PNG ALIAS png_static)
endif()

# libjpeg-turbo refuses to be a subdirectory of another project.
gradfold_dependency(JPEG libjpeg-dev
  URL https://github.com/libjpeg-turbo/libjpeg-turbo/archive/3.2.0.tar.gz
  URL_HASH SHA256=980dd81f425082aa6d7c9e47fef27554ce7a9ffc8e2f6e863b97d263c5c50858
  SOURCE_SUBDIR none FIND_PACKAGE_ARGS MODULE)
add_library(gradfold_jpeg INTERFACE)
if(JPEG_SOURCE_DIR)
  gradfold_build_apart(gradfold_jpeg libjpeg.a SOURCE_DIR "${JPEG_SOURCE_DIR}"
    CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=<INSTALL_DIR> -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release
               "-DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}" -DCMAKE_POSITION_INDEPENDENT_CODE=ON
               -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DWITH_TOOLS=OFF -DWITH_TESTS=OFF)
else()
  target_link_libraries(gradfold_jpeg INTERFACE JPEG::JPEG)
endif()

gradfold_dependency(ICU libicu-dev
  URL https://github.com/unicode-org/icu/releases/download/release-72-1/icu4c-72_1-src.tgz
  URL_HASH SHA256=a2d2d38217092a7ed56635e34467f92f976b370e20182ad325edea6681a71d68
  FIND_PACKAGE_ARGS 61 MODULE COMPONENTS i18n uc data)
if(ICU_SOURCE_DIR)
  include("${CMAKE_CURRENT_LIST_DIR}/icu.cmake")
else()
  add_library(gradfold_icu INTERFACE)
  target_link_libraries(gradfold_icu INTERFACE ICU::i18n ICU::uc ICU::data)
endif()

if(GRADFOLD_TESTS)
  gradfold_dependency(googletest libgtest-dev
    URL https://github.com/google/googletest/archive/refs/tags/v1.18.0.tar.gz
    URL_HASH SHA256=6e3191c1455468b3fc35a417fb565c1c5071aee1b7e7f85e30cf48a98d37d8b5
    FIND_PACKAGE_ARGS 1.11 NAMES GTest)
endif()

if(GRADFOLD_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  # Debian 12 has no nanoarrow, so pip fetches the source package of its Python bindings, from the
  # user's own index. That holds the C library, less one template which only installing would use.
  set(pip_files "${CMAKE_CURRENT_LIST_DIR}/nanoarrow")
  gradfold_dependency(nanoarrow ""
    DOWNLOAD_COMMAND "${CMAKE_COMMAND}" -E env --modify "PYTHONPATH=path_list_prepend:${pip_files}"
      "${Python_EXECUTABLE}" -m pip download --no-build-isolation --no-deps -r "${pip_files}/requirements.txt"
    COMMAND "${CMAKE_COMMAND}" -E tar xf nanoarrow-0.9.0.tar.gz
    COMMAND "${CMAKE_COMMAND}" -E copy_directory nanoarrow-0.9.0/subprojects/arrow-nanoarrow <SOURCE_DIR>
    COMMAND "${CMAKE_COMMAND}" -E make_directory <SOURCE_DIR>/cmake
    COMMAND "${CMAKE_COMMAND}" -E touch <SOURCE_DIR>/cmake/config.cmake.in
    FIND_PACKAGE_ARGS 0.9.0 CONFIG)
endif()

# Of a downloaded library, only what Gradfold links is built, and nothing is installed.
get_directory_property(downloaded SUBDIRECTORIES)
foreach(folder IN LISTS downloaded)
  set_property(DIRECTORY "${folder}" PROPERTY EXCLUDE_FROM_ALL ON)
endforeach()

# What code inside the project compiles against.
add_library(gradfold_internal INTERFACE)
target_include_directories(gradfold_internal INTERFACE . ../include)
target_link_libraries(gradfold_internal INTERFACE fmt::fmt nlohmann_json::nlohmann_json hwy::hwy hwy::hwy_contrib)
target_compile_definitions(gradfold_internal INTERFACE GRADFOLD_VERSION="${PROJECT_VERSION}")
# The vector targets: a portable one, SSE4, AVX2 and AVX-512, or NEON.
target_compile_definitions(gradfold_internal INTERFACE
  "HWY_DISABLED_TARGETS=(~(HWY_SCALAR|HWY_EMU128|HWY_BASELINE_TARGETS|HWY_SSE4|HWY_AVX2|HWY_AVX3|HWY_NEON))")

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER library_sources EXCLUDE REGEX "/(cli|io/arrow)/[^/]*$")
# The presets are built into the library as text.
file(GLOB preset_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/presets/*.toml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${preset_files})
set(preset_entries "")
foreach(path IN LISTS preset_files)
  get_filename_component(name "${path}" NAME_WE)
  file(READ "${path}" text)
  string(APPEND preset_entries "Preset{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
configure_file(nets/graph/presets.cpp.in presets.cpp @ONLY)

add_library(gradfold_objects OBJECT ${library_sources} "${CMAKE_CURRENT_BINARY_DIR}/presets.cpp")
target_link_libraries(gradfold_objects PUBLIC gradfold_internal
  PRIVATE TBB::tbb Threads::Threads FastFloat::fast_float gradfold_xxhash gradfold_toml PNG::PNG ZLIB::ZLIB
          gradfold_jpeg ${gradfold_zstd} gradfold_icu Iconv::Iconv ${CMAKE_DL_LIBS})

# Nearly every file includes these, so they are parsed once.
target_precompile_headers(gradfold_objects PRIVATE <algorithm> <array> <cmath> <functional> <map>
  <memory> <optional> <span> <string> <variant> <vector> <fmt/format.h>)

# For the project's own programs, which reach past the public headers.
add_library(gradfold_static STATIC)
target_link_libraries(gradfold_static PUBLIC gradfold_objects)

add_library(gradfold SHARED)
add_library(gradfold::gradfold ALIAS gradfold)
target_link_libraries(gradfold PRIVATE gradfold_objects)
target_compile_features(gradfold PUBLIC cxx_std_20)
target_include_directories(gradfold PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(gradfold PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER command_sources EXCLUDE REGEX "/main.cpp$")
add_library(gradfold_cli STATIC ${command_sources})
target_link_libraries(gradfold_cli PUBLIC gradfold_static PRIVATE CLI11::CLI11)
target_precompile_headers(gradfold_cli PRIVATE <fmt/format.h> <nlohmann/json.hpp>)

# What is slow to compile and gains little from optimisation.
file(GLOB_RECURSE cold_sources api/*.cpp report/*.cpp interchange/*.cpp train/*.cpp model/*.cpp options/*.cpp)
list(APPEND cold_sources nets/graph/graph_toml.cpp nets/graph/graph.cpp nets/graph/blueprint.cpp
     nets/graph/settings.cpp nets/graph/image_settings.cpp nets/graph/memory_plan.cpp
     dataset/derivation.cpp dataset/description.cpp trees/forest/forest_labels.cpp device/plugins.cpp)
list(FILTER cold_sources EXCLUDE REGEX "/(model|blend_nets|net_rows|quantise|table_source).cpp$")
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_FLAGS_RELEASE MATCHES -O3)
  set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -O1)
  target_compile_options(gradfold_cli PRIVATE -O1)
endif()

# Every automatic fit trains nets, whose kernels are many times slower unless their sums stay in
# registers. Under the sanitizers they keep the checks of addresses.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  set(net_kernel_options -O3 -U_GLIBCXX_ASSERTIONS $<$<CXX_COMPILER_ID:GNU>:-finline-limit=20000>)
  if(GRADFOLD_SANITIZE)
    list(APPEND net_kernel_options -fno-sanitize=undefined -fno-sanitize-address-use-after-scope)
  endif()
  set_source_files_properties(kernels/matrix.cpp kernels/elementwise.cpp kernels/update.cpp
                              PROPERTIES COMPILE_OPTIONS "${net_kernel_options}"
                                         SKIP_PRECOMPILE_HEADERS ON)
endif()

if(GRADFOLD_UNITY)
  set_target_properties(gradfold_objects gradfold_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # Highway's files include themselves, the device engine's names are those of the host's, and the
  # bag's passes instantiate members of a class that another file instantiates whole.
  set(joined_sources ${library_sources} ${command_sources})
  list(FILTER joined_sources EXCLUDE REGEX
       "/(kernels/[^/]*|gradient_loops.cpp|device_engine.cpp|bag_passes.cpp)$")
  foreach(path IN LISTS joined_sources)
    cmake_path(RELATIVE_PATH path OUTPUT_VARIABLE relative)
    string(REGEX MATCH "^[^/]+" group "${relative}")
    set_source_files_properties("${path}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endif()

add_executable(gradfold_command cli/main.cpp)
target_link_libraries(gradfold_command PRIVATE gradfold_cli)
set_target_properties(gradfold_command PROPERTIES OUTPUT_NAME gradfold
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

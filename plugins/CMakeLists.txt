# One device plug-in and its self-check. This is a project of its own, which needs only a compiler:
#   cmake -S plugins -B build/cuda -DBACKEND=cuda
#   cmake -S plugins -B build/sycl -DBACKEND=sycl -DCMAKE_CXX_COMPILER=icpx
cmake_minimum_required(VERSION 3.25)
project(gradfold_plugin LANGUAGES CXX)

set(BACKEND cuda CACHE STRING "cuda or sycl")
set(PLUGIN_FOLDER "${PROJECT_BINARY_DIR}" CACHE PATH "Where the plug-in is written")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(root "${PROJECT_SOURCE_DIR}/..")
file(STRINGS "${root}/CMakeLists.txt" version REGEX "^project\\(gradfold VERSION")
string(REGEX MATCH "[0-9]+[0-9.]+" version "${version}")
include_directories(. "${root}/include" "${root}/src" "${root}/tests")
add_compile_definitions(GRADFOLD_VERSION="${version}")

# Fused multiply-add would change a model's bytes.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
set(device_sources plugin.cpp check/main.cpp)
if(BACKEND STREQUAL cuda)
  set(chosen_cards "${CMAKE_CUDA_ARCHITECTURES}$ENV{CUDAARCHS}")
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  enable_language(CUDA)
  if(NOT chosen_cards)
    # Each also serves the later cards of its generation. The driver compiles 90 for any newer one.
    set(cards 75-real 80-real 90)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND cards 100-real 120-real)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${cards} CACHE STRING "" FORCE)
  endif()
  set_source_files_properties(${device_sources} PROPERTIES LANGUAGE CUDA COMPILE_OPTIONS
    "--fmad=false;--expt-relaxed-constexpr;--threads=0;-Xcompiler=-ffp-contract=off")
elseif(BACKEND STREQUAL sycl)
  add_compile_options(-fp-model=precise -Wno-overriding-option)
  set_source_files_properties(${device_sources} PROPERTIES COMPILE_OPTIONS "-fsycl;-ffp-contract=off")
  # The runtime is found where it was at build time, with no environment to activate.
  get_filename_component(compiler_folder "${CMAKE_CXX_COMPILER}" DIRECTORY)
  add_link_options(-fsycl -fsycl-device-code-split=per_kernel "LINKER:-rpath,${compiler_folder}/../lib")
else()
  message(FATAL_ERROR "BACKEND must be cuda or sycl")
endif()

add_library(plugin MODULE plugin.cpp)
set_target_properties(plugin PROPERTIES OUTPUT_NAME gradfold_${BACKEND}
                      LIBRARY_OUTPUT_DIRECTORY "${PLUGIN_FOLDER}")
install(TARGETS plugin LIBRARY DESTINATION lib/gradfold-plugins)

add_executable(gradfold_check check/main.cpp check/trees.cpp check/segments.cpp
  "${root}/src/device/job.cpp" "${root}/src/device/row_pages.cpp" "${root}/src/ops/cell_scale.cpp"
  "${root}/src/trees/device/device_engine.cpp" "${root}/src/trees/device/histogram_cache.cpp"
  "${root}/src/trees/device/tree_layout.cpp" "${root}/src/trees/growth/grower.cpp"
  "${root}/src/trees/growth/node_features.cpp")
target_compile_definitions(gradfold_check PRIVATE GRADFOLD_PLUGIN="$<TARGET_FILE:plugin>")
target_link_libraries(gradfold_check PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(gradfold_check plugin)

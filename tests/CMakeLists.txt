add_library(gradfold_reference STATIC reference/boosting.cpp support/tables.cpp)
target_include_directories(gradfold_reference PUBLIC .)
target_link_libraries(gradfold_reference PUBLIC gradfold_static)

include(GoogleTest)
if(CMAKE_CROSSCOMPILING)
  # An emulator is slow, so it runs only what depends on the processor.
  file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*_test.cpp ops/*_test.cpp loss/*_test.cpp)
  add_executable(gradfold_kernel_tests ${kernel_sources} nets/gradients_test.cpp nets/gather_test.cpp
                 train/same_bytes_test.cpp support/nets.cpp support/feature_cases.cpp)
  target_link_libraries(gradfold_kernel_tests PRIVATE gradfold_reference gradfold_xxhash GTest::gtest_main)
  target_precompile_headers(gradfold_kernel_tests PRIVATE <gtest/gtest.h> <random> <fmt/format.h>)
  gtest_discover_tests(gradfold_kernel_tests DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 900)
  return()
endif()

add_library(gradfold_fuzz_targets STATIC fuzz/targets.cpp support/feature_cases.cpp)
target_link_libraries(gradfold_fuzz_targets PUBLIC gradfold_reference gradfold_xxhash)
target_compile_definitions(gradfold_fuzz_targets PRIVATE GRADFOLD_TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(gradfold_fuzz_targets PRIVATE -Og)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer fuzz/driver.cpp)
  target_link_libraries(fuzzer PRIVATE gradfold_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(gradfold_tests ${test_sources} support/nets.cpp)
target_link_libraries(gradfold_tests PRIVATE gradfold_fuzz_targets GTest::gtest_main)
target_include_directories(gradfold_tests PRIVATE ../plugins)
target_compile_options(gradfold_tests PRIVATE -Og)
target_precompile_headers(gradfold_tests PRIVATE <gtest/gtest.h> <random> <fmt/format.h>)
# So that nets/training_test.cpp can count allocations.
target_link_options(gradfold_tests PRIVATE LINKER:--wrap=_Znwm,--wrap=aligned_alloc,--wrap=mmap)
# The tests on real devices need plug-ins, and are run by make test-devices.
gtest_discover_tests(gradfold_tests TEST_FILTER -*/sycl:*/cuda DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)

# It stands in for the CUDA plug-in, and runs the kernels on the host.
add_library(mock_gpu MODULE ../plugins/plugin.cpp)
target_link_libraries(mock_gpu PRIVATE gradfold_internal)
target_compile_options(mock_gpu PRIVATE -Og)
set_target_properties(mock_gpu PROPERTIES OUTPUT_NAME gradfold_cuda LIBRARY_OUTPUT_DIRECTORY mock-gpu)

add_executable(option_reference ../tools/option_reference.cpp)
target_link_libraries(option_reference PRIVATE gradfold_static)
add_test(NAME Docs.OptionReferenceIsCurrent
         COMMAND option_reference --check "${PROJECT_SOURCE_DIR}")

add_executable(fit_driver ../bench/fit_driver.cpp)
target_link_libraries(fit_driver PRIVATE gradfold)
add_executable(read_driver ../bench/read_driver.cpp)
target_link_libraries(read_driver PRIVATE gradfold)
add_executable(peak_driver ../bench/peak_driver.cpp)
target_link_libraries(peak_driver PRIVATE gradfold_static)
add_executable(slicing_driver ../bench/slicing_driver.cpp)
target_link_libraries(slicing_driver PRIVATE gradfold_reference)
# gradfold::run_tasks, which the driver replaces.
target_link_options(slicing_driver PRIVATE LINKER:--wrap=_ZN8gradfold9run_tasksERKNS_7ContextEmNS_7DealingEPFvPKvmmES5_)
add_executable(rounding_driver ../bench/rounding_driver.cpp)
target_link_libraries(rounding_driver PRIVATE gradfold_reference)

find_package(Threads REQUIRED)
foreach(program engine match)
  add_executable(${program}_example ../examples/engine/${program}.cpp)
  target_link_libraries(${program}_example PRIVATE Threads::Threads)
endforeach()
add_executable(stream_example ../examples/stream/log_loss.cpp)
target_include_directories(stream_example PRIVATE ../include)

if(GRADFOLD_SANITIZE_THREADS)
  add_executable(seeded_race core/seeded_race.cpp)
  target_link_libraries(seeded_race PRIVATE gradfold_static)
  add_test(NAME ThreadSanitizer.SeesARaceBetweenTasks COMMAND seeded_race)
  set_tests_properties(ThreadSanitizer.SeesARaceBetweenTasks PROPERTIES TIMEOUT 60
                       PASS_REGULAR_EXPRESSION "SUMMARY: ThreadSanitizer: data race [^\n]*seeded_race")
endif()

add_executable(serve_example ../examples/serve/serve.c)
target_link_libraries(serve_example PRIVATE gradfold)
target_compile_options(serve_example PRIVATE -std=c99 -pedantic-errors)

if(NOT GRADFOLD_SANITIZE AND NOT GRADFOLD_SANITIZE_THREADS)
  # Installs the library, then builds the examples against it as a user would.
  set(prefix "${CMAKE_CURRENT_BINARY_DIR}/installed")
  add_test(NAME Install.Library COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --prefix "${prefix}")
  add_test(NAME Install.ExampleFindsThePackage COMMAND "${CMAKE_CTEST_COMMAND}"
    --build-and-test "${PROJECT_SOURCE_DIR}/examples/embed" "${CMAKE_CURRENT_BINARY_DIR}/embed"
    --build-generator "${CMAKE_GENERATOR}" --build-options "-DCMAKE_PREFIX_PATH=${prefix}"
    "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
    --test-command embed "${PROJECT_SOURCE_DIR}/examples/penguins.csv")
  add_test(NAME Install.CExampleFindsThePackage COMMAND "${CMAKE_CTEST_COMMAND}"
    --build-and-test "${PROJECT_SOURCE_DIR}/examples/serve" "${CMAKE_CURRENT_BINARY_DIR}/serve"
    --build-generator "${CMAKE_GENERATOR}" --build-options "-DCMAKE_PREFIX_PATH=${prefix}")
  set_tests_properties(Install.CExampleFindsThePackage PROPERTIES FIXTURES_REQUIRED installed)
  set_tests_properties(Install.Library PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(Install.ExampleFindsThePackage PROPERTIES FIXTURES_REQUIRED installed
                       PASS_REGULAR_EXPRESSION "predicted Gentoo")
endif()

# Builds the parts of ICU that Gradfold calls: the common library, the detector of encodings, and one
# table of 55 kB in place of 31 MB of data.
set(icu "${ICU_SOURCE_DIR}/source")
file(READ "${icu}/data/in/nfkc.nrm" nfkc_bytes HEX)
string(REGEX REPLACE ".." "0x\\0," nfkc_bytes "${nfkc_bytes}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/icu_data.cpp.in" icu_data.cpp @ONLY)

file(GLOB icu_common "${icu}/common/*.cpp")
file(GLOB icu_detector "${icu}/i18n/csr*.cpp")
foreach(name csdetect csmatch inputext ucln_in ucsdet)
  list(APPEND icu_detector "${icu}/i18n/${name}.cpp")
endforeach()
set_source_files_properties(${icu_common} PROPERTIES COMPILE_DEFINITIONS U_COMMON_IMPLEMENTATION)
set_source_files_properties(${icu_detector} PROPERTIES COMPILE_DEFINITIONS U_I18N_IMPLEMENTATION)

add_library(gradfold_icu STATIC ${icu_common} ${icu_detector} "${CMAKE_CURRENT_BINARY_DIR}/icu_data.cpp")
target_include_directories(gradfold_icu SYSTEM PUBLIC "${icu}/common" "${icu}/i18n")
target_compile_definitions(gradfold_icu PUBLIC U_STATIC_IMPLEMENTATION U_ENABLE_DYLOAD=0)
foreach(part BREAK_ITERATION FILE_IO FORMATTING IDNA LEGACY_CONVERSION SERVICE)
  target_compile_definitions(gradfold_icu PUBLIC UCONFIG_NO_${part}=1)
endforeach()
target_compile_options(gradfold_icu PRIVATE -w)
set_target_properties(gradfold_icu PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden)

# What a wheel holds beside the Python package.

# A library with only the C interface. It is never unloaded, since its threads outlive a call.
add_library(gradfold_c SHARED)
target_link_libraries(gradfold_c PRIVATE gradfold_objects)
target_link_options(gradfold_c PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/c_api.map,--gc-sections,--no-undefined,-z,nodelete")
set_target_properties(gradfold_c PROPERTIES OUTPUT_NAME gradfold)
add_dependencies(_core gradfold_c)
install(TARGETS gradfold_c LIBRARY DESTINATION gradfold/lib)
install(FILES include/gradfold/c_api.h DESTINATION gradfold/include/gradfold)

# The licences of the libraries: the toolchain's, and those of what was built from source.
set(licences "${SKBUILD_METADATA_DIR}/licenses")
install(DIRECTORY "${GRADFOLD_LICENCES}/" DESTINATION "${licences}")
get_directory_property(nanobind_folder DIRECTORY python DEFINITION nanobind_ROOT)
file(GLOB nanobind_SOURCE_DIR "${nanobind_folder}/../../nanobind-*.dist-info/licenses")
foreach(name hwy TBB fmt ICU nanobind)
  file(GLOB texts "${${name}_SOURCE_DIR}/LICENSE*")
  install(FILES ${texts} DESTINATION "${licences}/${name}")
endforeach()
# nanoarrow's source package lacks its licence, which is the same as Gradfold's.
install(FILES LICENSE DESTINATION "${licences}/nanoarrow")
# nanobind holds robin-map, whose licence is the first comment of its header.
file(READ "${nanobind_folder}/../ext/robin_map/include/tsl/robin_map.h" header)
string(FIND "${header}" "#ifndef" end)
string(SUBSTRING "${header}" 0 ${end} text)
file(WRITE "${PROJECT_BINARY_DIR}/robin-map/LICENSE" "${text}")
install(DIRECTORY "${PROJECT_BINARY_DIR}/robin-map" DESTINATION "${licences}")

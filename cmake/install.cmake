include(CMakePackageConfigHelpers)

# The shared library keeps its dependencies to itself, so the exported target is the whole config.
set(config_folder "${CMAKE_INSTALL_LIBDIR}/cmake/gradfold")
install(TARGETS gradfold EXPORT gradfold)
install(TARGETS gradfold_command)
install(DIRECTORY include/gradfold TYPE INCLUDE)
install(EXPORT gradfold NAMESPACE gradfold:: FILE gradfold-config.cmake DESTINATION "${config_folder}")
write_basic_package_version_file(gradfold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/gradfold-config-version.cmake" DESTINATION "${config_folder}")

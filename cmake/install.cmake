# The libraries and headers, with a CMake package and a pkg-config file that can both be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kstitch)

install(DIRECTORY include/kstitch TYPE INCLUDE)
foreach(library kstitch kstitch_static)
  add_library(kstitch::${library} ALIAS ${library})
  install(TARGETS ${library} EXPORT ${library}-targets INCLUDES
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${library}-targets NAMESPACE kstitch:: DESTINATION ${package_folder})
endforeach()

write_basic_package_version_file(kstitch-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/kstitch-config.cmake ${PROJECT_BINARY_DIR}/kstitch-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/kstitch.pc.in kstitch.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kstitch.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

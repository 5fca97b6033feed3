# find_package(kstitch) gives kstitch::kstitch. With COMPONENTS static it also gives
# kstitch::kstitch_static, which needs SQLite's development files.
include(${CMAKE_CURRENT_LIST_DIR}/kstitch-targets.cmake)

if("static" IN_LIST kstitch_FIND_COMPONENTS)
  include(CMakeFindDependencyMacro)
  find_dependency(SQLite3)
  find_dependency(Threads)
  include(${CMAKE_CURRENT_LIST_DIR}/kstitch_static-targets.cmake)
endif()

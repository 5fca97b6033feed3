# The tests of the Python package.
set(KSTITCH_FRAMEWORKS "" CACHE PATH "An installation of Python 3.12 that has PyTorch and JAX")

if(NOT KSTITCH_PYTHON)
  kstitch_skipped_test(python "needs KSTITCH_PYTHON")
  return()
endif()

find_package(Python 3.11 REQUIRED)
set(with_package ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python)
# CI reads the reason for each skip from the report.
set(pytest -m pytest -q -rfEs)

set(environment "")
set(chosen "not frameworks")
if(KSTITCH_SANITIZE MATCHES address)
  # The interpreter is not sanitized, and does not free all its memory. Other programs' work
  # is slow there, and shows nothing more.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE asan
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(environment LD_PRELOAD=${asan} ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc)
  string(APPEND chosen " and not slow")
endif()
kstitch_test(python ${with_package} ${environment} ${Python_EXECUTABLE} ${pytest} -m ${chosen})
# It takes longest, so it starts first. Otherwise one core would finish it while the others idle.
set_tests_properties(python PROPERTIES COST 1000)

if(KSTITCH_SANITIZE)
  return()
endif()

set(for_docs ${on_simulator} LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}
             KSTITCH_BUILD=${PROJECT_BINARY_DIR})
kstitch_test(docs ${for_docs} ${Python_EXECUTABLE} ${pytest} tests/docs -m ${chosen})

if(NOT KSTITCH_FRAMEWORKS)
  kstitch_skipped_test(python_frameworks "needs KSTITCH_FRAMEWORKS")
  kstitch_skipped_test(docs_frameworks "needs KSTITCH_FRAMEWORKS")
  kstitch_skipped_test(python_newer_headers "needs KSTITCH_FRAMEWORKS")
  return()
endif()

# Builds for the CPU have only host arrays, which are device arrays on the simulator.
kstitch_test(python_frameworks ${with_package} KSTITCH_DEVICE=sim ${KSTITCH_FRAMEWORKS}/bin/python
             ${pytest} -m frameworks)
kstitch_test(docs_frameworks ${for_docs} ${KSTITCH_FRAMEWORKS}/bin/python ${pytest} tests/docs
             -m frameworks)

# The package as a wheel that is built on Python 3.12 has it.
set(newer ${PROJECT_BINARY_DIR}/python-3.12)
get_target_property(core_sources kstitch_python_core SOURCES)
add_library(newer_python_core MODULE ${core_sources})
set_target_properties(newer_python_core PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                                                   LIBRARY_OUTPUT_DIRECTORY ${newer}/kstitch)
target_compile_definitions(newer_python_core
                           PRIVATE $<TARGET_PROPERTY:kstitch_python_core,COMPILE_DEFINITIONS>)
target_include_directories(newer_python_core SYSTEM
                           PRIVATE ${KSTITCH_FRAMEWORKS}/include/python3.12)
target_link_libraries(newer_python_core PRIVATE kstitch_static)
add_custom_target(
  newer_python ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/bindings/python/kstitch
          ${newer}/kstitch
  DEPENDS newer_python_core)
kstitch_test(python_newer_headers ${on_simulator} PYTHONPATH=${newer} ${Python_EXECUTABLE}
             ${pytest} tests/abi3)

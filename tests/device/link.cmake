# A test that includes support/interpose.h has these calls go through it.
set(interposed malloc calloc realloc strdup strndup kst_driver_open kst_simulator_driver)
list(TRANSFORM interposed PREPEND LINKER:--wrap=)
foreach(source IN LISTS tests)
  file(STRINGS ${source} interposes REGEX "^#include \"support/interpose.h\"")
  if(interposes)
    get_filename_component(name ${source} NAME_WE)
    target_link_options(${name} PRIVATE ${interposed})
  endif()
endforeach()

target_link_options(test_driver_opening PRIVATE LINKER:--wrap=dlopen LINKER:--wrap=dlsym)

find_path(CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(test_driver_header SYSTEM PRIVATE ${CUDA_HEADERS})
  target_include_directories(test_compiler_headers SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

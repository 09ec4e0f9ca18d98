set(tools ${PROJECT_SOURCE_DIR}/tools/math)
find_library(MPFR_LIBRARY mpfr REQUIRED)

add_library(math_tools STATIC ${tools}/catalog.cpp ${tools}/compiled.cpp)
target_include_directories(math_tools PUBLIC ${tools})
target_link_libraries(math_tools PUBLIC lanefold lanefold_internal ${MPFR_LIBRARY})
target_link_libraries(math_tests PRIVATE math_tools)

# The long sweep of docs/math.md. It needs a CPU with AVX2, and loads SLEEF when it runs.
add_executable(math_sweep EXCLUDE_FROM_ALL ${tools}/sweep.cpp)
set_target_properties(math_sweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_options(math_sweep PRIVATE -O2 -march=x86-64-v3)
target_link_libraries(math_sweep PRIVATE math_tools CLI11::CLI11 ${CMAKE_DL_LIBS})

add_executable(sass_sweep EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tools/sass/sweep.cpp)
target_include_directories(sass_sweep PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
target_link_libraries(sass_sweep PRIVATE lanefold lanefold_internal)
set_target_properties(sass_sweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

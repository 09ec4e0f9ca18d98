# With this folder on LD_LIBRARY_PATH, CUDA kernels run on the host. See docs/cuda.md.
file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.cpp)
add_library(stand_in_driver SHARED ${stand_in_sources})
set_target_properties(stand_in_driver PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
target_include_directories(stand_in_driver SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(stand_in_driver PRIVATE lanefold_internal LLVM)
# ASan cannot follow its changes of stack.
target_compile_options(stand_in_driver PRIVATE -fno-sanitize=address)

target_link_libraries(cuda_tests PRIVATE stand_in_driver)

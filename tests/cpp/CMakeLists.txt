find_package(GTest REQUIRED)

add_library(test_support STATIC effort.cpp observe.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC lanefold lanefold_internal GTest::gmock GTest::gtest_main)
precompile(test_support ${standard_headers} <gmock/gmock.h>)

# One test program for each folder. A folder with a CMakeLists.txt adds what else it needs.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder ${entries})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    if(NOT sources)
        continue()
    endif()
    add_executable(${folder}_tests ${sources})
    unite_by_folder(${folder}_tests)
    target_link_libraries(${folder}_tests PRIVATE test_support)
    target_precompile_headers(${folder}_tests REUSE_FROM test_support)
    add_test(NAME ${folder} COMMAND ${folder}_tests
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
        add_subdirectory(${folder})
    endif()
endforeach()

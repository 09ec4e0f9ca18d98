find_package(GTest REQUIRED)

# One test program for each folder. A folder with a CMakeLists.txt adds what else it needs.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder ${entries})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    if(NOT sources)
        continue()
    endif()
    add_executable(${folder}_tests ${sources})
    target_include_directories(${folder}_tests PRIVATE .)
    target_link_libraries(${folder}_tests PRIVATE
        lanefold lanefold_internal GTest::gmock GTest::gtest_main)
    add_test(NAME ${folder} COMMAND ${folder}_tests
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
        add_subdirectory(${folder})
    endif()
endforeach()

# For ports that build with CMake, such as esp32: USER_C_MODULES names this file.
get_filename_component(PIQ_RUNTIME ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
# A glob would read brackets in the folder's own name as a pattern.
string(REGEX REPLACE "([][*?])" "[\\1]" PIQ_PATTERN "${PIQ_RUNTIME}")
file(GLOB_RECURSE PIQ_SOURCES "${PIQ_PATTERN}/src/*.c")

add_library(usermod_piq INTERFACE)
target_sources(usermod_piq INTERFACE ${CMAKE_CURRENT_LIST_DIR}/module.c ${PIQ_SOURCES})
target_include_directories(usermod_piq INTERFACE ${PIQ_RUNTIME}/include)
target_link_libraries(usermod INTERFACE usermod_piq)

# A fused multiply-add would change the logits.
set_source_files_properties(${PIQ_SOURCES} PROPERTIES
    COMPILE_OPTIONS "-O2;-ffp-contract=off;-fno-math-errno")

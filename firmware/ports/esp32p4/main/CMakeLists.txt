idf_component_register(
    SRC_DIRS .
    PRIV_REQUIRES piq esp_driver_sdmmc esp_partition esp_timer esptool_py fatfs sdmmc)

include(${CMAKE_CURRENT_LIST_DIR}/plan.cmake)
if(PIQ_FLASH_FILE)
    idf_build_get_property(project_dir PROJECT_DIR)
    esptool_py_flash_to_partition(flash model "${project_dir}/${PIQ_FLASH_FILE}")
endif()

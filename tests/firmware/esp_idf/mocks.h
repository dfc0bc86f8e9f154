/* The little of ESP-IDF that the port calls. The tests give this file each header's name. */
#ifndef MOCKS_H
#define MOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int esp_err_t;
enum { ESP_OK = 0, ESP_FAIL = -1 };
const char *esp_err_to_name(esp_err_t error);
int64_t esp_timer_get_time(void);
uint32_t esp_rom_crc32_le(uint32_t crc, const uint8_t *data, uint32_t bytes);

enum { MALLOC_CAP_DMA = 1 << 3, MALLOC_CAP_SPIRAM = 1 << 10, MALLOC_CAP_INTERNAL = 1 << 11 };
void *heap_caps_aligned_alloc(size_t alignment, size_t bytes, uint32_t capabilities);
size_t heap_caps_get_free_size(uint32_t capabilities);

enum { ESP_PARTITION_TYPE_ANY = 0xFF, ESP_PARTITION_SUBTYPE_ANY = 0xFF };
typedef struct {
    uint32_t size;
} esp_partition_t;
const esp_partition_t *esp_partition_find_first(int type, int subtype, const char *label);
esp_err_t esp_partition_read(const esp_partition_t *partition, size_t offset, void *to,
                             size_t bytes);

typedef struct {
    int ldo_chan_id;
} sd_pwr_ctrl_ldo_config_t;
typedef struct {
    int max_freq_khz;
    void *pwr_ctrl_handle;
} sdmmc_host_t;
typedef struct {
    uint8_t width;
    uint32_t flags;
} sdmmc_slot_config_t;
typedef struct {
    bool format_if_mount_failed;
    int max_files;
} esp_vfs_fat_mount_config_t;
typedef struct sdmmc_card sdmmc_card_t;
#define SDMMC_HOST_DEFAULT() {0}
#define SDMMC_SLOT_CONFIG_DEFAULT() {0}
enum { SDMMC_SLOT_FLAG_INTERNAL_PULLUP = 1 };
esp_err_t sd_pwr_ctrl_new_on_chip_ldo(const sd_pwr_ctrl_ldo_config_t *config, void **handle);
esp_err_t esp_vfs_fat_sdmmc_mount(const char *path, const sdmmc_host_t *host, const void *slot,
                                  const esp_vfs_fat_mount_config_t *config, sdmmc_card_t **card);

typedef struct semaphore *SemaphoreHandle_t;
enum { pdPASS = 1 };
#define portMAX_DELAY UINT32_MAX
SemaphoreHandle_t xSemaphoreCreateBinary(void);
int xSemaphoreTake(SemaphoreHandle_t semaphore, uint32_t ticks);
int xSemaphoreGive(SemaphoreHandle_t semaphore);
int xTaskCreatePinnedToCore(void (*code)(void *), const char *name, uint32_t stack_bytes,
                            void *argument, unsigned priority, void **task, int core);
unsigned uxTaskPriorityGet(void *task);
void vTaskDelay(uint32_t ticks);

void app_main(void);

#endif

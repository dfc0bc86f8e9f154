/* The image, in a flash partition and on an SD card. A helper reads while the main task computes.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "driver/sdmmc_host.h"
#include "esp_partition.h"
#include "esp_rom_crc.h"
#include "esp_timer.h"
#include "esp_vfs_fat.h"
#include "port.h"
#include "sd_pwr_ctrl_by_on_chip_ldo.h"
#include "sdkconfig.h"

#define MOUNT_POINT "/card"

static const esp_partition_t *partition;
static int card_file;
static traffic traffic_of[PLACES];

static struct {
    uint32_t offset;
    void *buffer;
    size_t bytes;
    ptrdiff_t result;
} request;

/* Flash is read and never mapped, so the image may be larger than any window. */
static ptrdiff_t read_flash(void) {
    const esp_err_t error = esp_partition_read(partition, request.offset - plan.flash_start,
                                               request.buffer, request.bytes);
    return error == ESP_OK ? (ptrdiff_t)request.bytes : -1;
}

/* Not fread, whose own small buffer would split the transfer. */
static ptrdiff_t read_card(void) {
    if (lseek(card_file, (off_t)request.offset, SEEK_SET) < 0) return -1;
    return read(card_file, request.buffer, request.bytes);
}

static void serve_request(void) {
    const bool in_flash = request.offset >= plan.flash_start && partition;
    traffic *total = &traffic_of[in_flash ? IN_FLASH : ON_CARD];
    const int64_t began = esp_timer_get_time();
    request.result = in_flash ? read_flash() : read_card();
    total->microseconds += esp_timer_get_time() - began;
    total->bytes += request.bytes;
}

static void start_read(void *reader, uint64_t offset, void *buffer, size_t bytes) {
    request.offset = (uint32_t)offset;
    request.buffer = buffer;
    request.bytes = bytes;
    wake(reader);
}

static ptrdiff_t wait_for_read(void *reader) {
    join(reader);
    return request.result;
}

#if CONFIG_PIQ_ROM_CRC
static uint32_t rom_crc32(void *user, const void *data, size_t bytes) {
    (void)user;
    return esp_rom_crc32_le(0, data, bytes);
}
#endif

static bool open_card(void) {
    const esp_vfs_fat_mount_config_t mount = {.format_if_mount_failed = false, .max_files = 1};
    const sd_pwr_ctrl_ldo_config_t regulator = {.ldo_chan_id = CONFIG_PIQ_CARD_LDO};
    sdmmc_host_t host = SDMMC_HOST_DEFAULT();
    sdmmc_slot_config_t slot = SDMMC_SLOT_CONFIG_DEFAULT();
    sdmmc_card_t *card;
    host.max_freq_khz = CONFIG_PIQ_CARD_KHZ;
    slot.width = 4;
    slot.flags |= SDMMC_SLOT_FLAG_INTERNAL_PULLUP;
    esp_err_t error = ESP_OK;
    if (regulator.ldo_chan_id)
        error = sd_pwr_ctrl_new_on_chip_ldo(&regulator, &host.pwr_ctrl_handle);
    if (error == ESP_OK) error = esp_vfs_fat_sdmmc_mount(MOUNT_POINT, &host, &slot, &mount, &card);
    if (error != ESP_OK)
        return complain("the SD card does not mount (%s). Insert one that is formatted as FAT32.",
                        esp_err_to_name(error));
    card_file = open(MOUNT_POINT "/model.piqi", O_RDONLY);
    return card_file >= 0 ||
           complain("cannot open model.piqi (%s). Copy it to the top of the SD card.",
                    strerror(errno));
}

bool open_storage(piq_pager *pager) {
    if (plan.flash_bytes) {
        partition =
            esp_partition_find_first(ESP_PARTITION_TYPE_ANY, ESP_PARTITION_SUBTYPE_ANY, "model");
        if (!partition || partition->size < plan.flash_bytes)
            return complain("the partition \"model\" is missing or too small. Run `idf.py flash`.");
    }
    if (plan.needs_card && !open_card()) return false;
    pager->start = start_read;
    pager->wait = wait_for_read;
#if CONFIG_PIQ_ROM_CRC
    pager->crc32 = rom_crc32;
#endif
    /* Above the task that shares its core, so that a read starts at once. */
    pager->user = start_helper("piq pages", 1, serve_request);
    return pager->user;
}

traffic take_traffic(place storage) {
    const traffic taken = traffic_of[storage];
    traffic_of[storage] = (traffic){0};
    return taken;
}

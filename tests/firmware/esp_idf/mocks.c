/* A board on a PC. The environment describes it:
 *
 *   RAM, PSRAM    the sizes of each heap's pieces
 *   FLASH         the file in the partition, and PARTITION its size
 *   CARD          the folder on the card
 *   FAILS_AT      the read of storage that fails, counted from 1
 *
 * Each read of storage takes 100 ms of the board's time. At the end of standard input it prints
 * what it saw on standard error. Link it with --wrap=open and --wrap=read. */
#define _DEFAULT_SOURCE
#include "mocks.h"

#include <assert.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READ_MICROSECONDS = 100000, WATCHDOG_MICROSECONDS = 5000000, MOST_PIECES = 512 };

int __real_open(const char *path, int flags, ...);
ssize_t __real_read(int file, void *to, size_t bytes);
uint32_t plain_crc32(const void *data, size_t bytes);

static _Atomic int64_t now, last_idle;
static atomic_ulong reads, flash_bytes, card_bytes, second_core_jobs, rom_checks;
static _Thread_local bool shares_rows;

/* Firmware frees nothing. */
int __lsan_is_turned_off(void) { return 1; }

const char *esp_err_to_name(esp_err_t error) { return error ? "ESP_FAIL" : "ESP_OK"; }
int64_t esp_timer_get_time(void) { return ++now; }

uint32_t esp_rom_crc32_le(uint32_t crc, const uint8_t *data, uint32_t bytes) {
    assert(!crc);
    rom_checks++;
    return plain_crc32(data, bytes);
}

/* ---- Heaps ---- */

static size_t pieces[2][MOST_PIECES];

static size_t *heap_of(uint32_t capabilities) { return pieces[capabilities == MALLOC_CAP_SPIRAM]; }

static void read_pieces(size_t *heap, char *sizes) {
    for (int i = 0; i < MOST_PIECES; i++) heap[i] = strtoul(sizes, &sizes, 10);
}

void *heap_caps_aligned_alloc(size_t alignment, size_t bytes, uint32_t capabilities) {
    size_t *heap = heap_of(capabilities);
    void *memory;
    for (int i = 0; i < MOST_PIECES; i++) {
        if (heap[i] < bytes + alignment) continue;
        heap[i] -= bytes + alignment;
        return posix_memalign(&memory, alignment, bytes) ? NULL : memset(memory, 0xFF, bytes);
    }
    return NULL;
}

size_t heap_caps_get_free_size(uint32_t capabilities) {
    size_t total = 0;
    for (int i = 0; i < MOST_PIECES; i++) total += heap_of(capabilities)[i];
    return total;
}

/* ---- Storage ---- */

static bool read_succeeds(void) {
    now += READ_MICROSECONDS;
    assert(now - last_idle < WATCHDOG_MICROSECONDS && "the watchdog fires");
    return ++reads != strtoul(getenv("FAILS_AT"), NULL, 10);
}

const esp_partition_t *esp_partition_find_first(int type, int subtype, const char *label) {
    static esp_partition_t partition;
    assert(type == ESP_PARTITION_TYPE_ANY && subtype == ESP_PARTITION_SUBTYPE_ANY);
    partition.size = (uint32_t)strtoul(getenv("PARTITION"), NULL, 0);
    return partition.size && !strcmp(label, "model") ? &partition : NULL;
}

esp_err_t esp_partition_read(const esp_partition_t *partition, size_t offset, void *to,
                             size_t bytes) {
    if (!read_succeeds() || offset > partition->size || bytes > partition->size - offset)
        return ESP_FAIL;
    const int file = __real_open(getenv("FLASH"), O_RDONLY);
    /* What was never written reads as ones. */
    if (pread(file, memset(to, 0xFF, bytes), bytes, (off_t)offset) >= 0) close(file);
    flash_bytes += bytes;
    return ESP_OK;
}

static const char *mount_point;

esp_err_t sd_pwr_ctrl_new_on_chip_ldo(const sd_pwr_ctrl_ldo_config_t *config, void **handle) {
    *handle = config->ldo_chan_id == 4 ? &mount_point : NULL;
    return ESP_OK;
}

esp_err_t esp_vfs_fat_sdmmc_mount(const char *path, const sdmmc_host_t *host, const void *slot,
                                  const esp_vfs_fat_mount_config_t *config, sdmmc_card_t **card) {
    assert(slot && card && config->max_files && !config->format_if_mount_failed);
    mount_point = path;
    return host->pwr_ctrl_handle && *getenv("CARD") ? ESP_OK : ESP_FAIL;
}

int __wrap_open(const char *path, int flags, ...) {
    assert(mount_point && !strncmp(path, mount_point, strlen(mount_point)) && flags == O_RDONLY);
    return openat(__real_open(getenv("CARD"), O_RDONLY), path + strlen(mount_point) + 1, flags);
}

static ssize_t read_console(void *to, size_t bytes) {
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) < 1) return -1;
    const ssize_t count = __real_read(STDIN_FILENO, to, bytes);
    if (count) return count;
    fprintf(stderr, "{\"flash\": %lu, \"card\": %lu, \"shared\": %lu, \"rom\": %lu}\n",
            +flash_bytes, +card_bytes, +second_core_jobs, +rom_checks);
    exit(0);
}

ssize_t __wrap_read(int file, void *to, size_t bytes) {
    if (file == STDIN_FILENO) return read_console(to, bytes);
    /* What DMA needs to take a transfer whole. */
    assert((uintptr_t)to % 128 == 0 && bytes % 512 == 0 && lseek(file, 0, SEEK_CUR) % 512 == 0);
    card_bytes += bytes;
    return read_succeeds() ? __real_read(file, to, bytes) : -1;
}

/* ---- FreeRTOS ---- */

struct semaphore {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool given;
};

SemaphoreHandle_t xSemaphoreCreateBinary(void) {
    SemaphoreHandle_t self = malloc(sizeof *self);
    *self = (struct semaphore){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};
    return self;
}

int xSemaphoreTake(SemaphoreHandle_t self, uint32_t ticks) {
    assert(ticks == portMAX_DELAY);
    pthread_mutex_lock(&self->lock);
    while (!self->given) pthread_cond_wait(&self->changed, &self->lock);
    self->given = false;
    pthread_mutex_unlock(&self->lock);
    return pdPASS;
}

int xSemaphoreGive(SemaphoreHandle_t self) {
    second_core_jobs += shares_rows;
    pthread_mutex_lock(&self->lock);
    assert(!self->given);
    self->given = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return pdPASS;
}

typedef struct {
    void (*code)(void *);
    void *argument;
    bool shares_rows;
} task;

static void *run_task(void *started) {
    const task *self = started;
    shares_rows = self->shares_rows;
    self->code(self->argument);
    abort();
}

int xTaskCreatePinnedToCore(void (*code)(void *), const char *name, uint32_t stack_bytes,
                            void *argument, unsigned priority, void **handle, int core) {
    pthread_t thread;
    task *self = malloc(sizeof *self);
    assert(core == 1 && priority && !handle && strlen(name) < 16);
    *self = (task){code, argument, !strcmp(name, "piq rows")};
    return heap_caps_aligned_alloc(16, stack_bytes, MALLOC_CAP_INTERNAL) &&
           !pthread_create(&thread, NULL, run_task, self);
}

unsigned uxTaskPriorityGet(void *handle) { return !handle; }

void vTaskDelay(uint32_t ticks) {
    last_idle = now;
    usleep(100 * ticks);
}

int main(void) {
    read_pieces(heap_of(MALLOC_CAP_INTERNAL), getenv("RAM"));
    read_pieces(heap_of(MALLOC_CAP_SPIRAM), getenv("PSRAM"));
    app_main();
    return 3;
}

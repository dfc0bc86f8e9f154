/* The parts of the program for the ESP32-P4. */
#ifndef PORT_H
#define PORT_H

#include "piq.h"

typedef enum { IN_RAM, IN_PSRAM, IN_FLASH, ON_CARD, PLACES } place;

/* ---- plan.c, which `piq-hw firmware` writes ---- */

typedef enum { BULK, RESIDENT, ARENA, BUFFER_0, BUFFER_1, BLOCKS } block_name;

typedef struct {
    uint32_t checksum; /* of the image that the plan is for */
    bool needs_card;
    uint32_t flash_start, flash_bytes; /* the part of the image that the partition holds */
    piq_options options;
    struct {
        block_name name;
        place where;
        size_t bytes;
    } blocks[BLOCKS]; /* the largest first, while the heaps are whole */
    uint32_t page_count, first_flash_page;
    const uint8_t *pages; /* the place of each */
    const char *test_prompt, *test_sha256;
} model_plan;

extern const model_plan plan;

/* ---- console.c ---- */

/* Prints the cause, and gives false. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

/* Waits for a line that is not empty, and echoes it. Gives its length, which may pass `capacity`.
 */
size_t read_line(char *line, size_t capacity);

/* Whether Escape was pressed. Other keys are dropped. */
bool escape_was_pressed(void);

/* ---- cores.c ---- */

/* A task on the second core, which runs one job at a time. */
typedef struct helper helper;
helper *start_helper(const char *name, unsigned priority_above, void (*job)(void));
void wake(helper *self);
void join(helper *self);

/* Both cores as the runtime's threads. */
bool share_cores(piq_threads *threads);

/* Now and then lets the idle tasks run, which the watchdog listens to. */
void let_idle(void);

/* ---- storage.c ---- */

typedef struct {
    uint64_t bytes;
    int64_t microseconds;
} traffic;

/* Fills in the pager's functions. */
bool open_storage(piq_pager *pager);

/* What has been read from IN_FLASH or ON_CARD since the last call. */
traffic take_traffic(place storage);

/* ---- loading.c ---- */

typedef struct {
    piq_pager pager;
    piq_model model;
    piq_session *session;
} loaded_model;

bool load_model(loaded_model *loaded, piq_yield yield);

/* Whether the status is PIQ_OK. If not, it prints the cause, with the page at fault. */
bool succeeded(loaded_model *loaded, piq_status status);

#endif

/* The main task has the first core. Helpers run on the second. */
#include <stdlib.h>

#include "esp_timer.h"
#include "freertos/FreeRTOS.h"
#include "freertos/idf_additions.h"
#include "freertos/semphr.h"
#include "freertos/task.h"
#include "port.h"

enum { SECOND_CORE = 1, HELPER_STACK_BYTES = 6144, IDLE_EVERY_MICROSECONDS = 500000 };

struct helper {
    SemaphoreHandle_t woken, done;
    void (*job)(void);
};

static void serve(void *argument) {
    helper *self = argument;
    for (;;) {
        xSemaphoreTake(self->woken, portMAX_DELAY);
        self->job();
        xSemaphoreGive(self->done);
    }
}

helper *start_helper(const char *name, unsigned priority_above, void (*job)(void)) {
    helper *self = malloc(sizeof *self);
    if (self) *self = (helper){xSemaphoreCreateBinary(), xSemaphoreCreateBinary(), job};
    if (self && self->woken && self->done &&
        xTaskCreatePinnedToCore(serve, name, HELPER_STACK_BYTES, self,
                                uxTaskPriorityGet(NULL) + priority_above, NULL,
                                SECOND_CORE) == pdPASS)
        return self;
    complain("there is no memory for the task \"%s\".", name);
    return NULL;
}

void wake(helper *self) { xSemaphoreGive(self->woken); }
void join(helper *self) { xSemaphoreTake(self->done, portMAX_DELAY); }

static struct {
    piq_task *task;
    void *job;
    uint32_t tasks;
} shared;

static void take_turns(uint32_t thread) {
    for (uint32_t index = thread; index < shared.tasks; index += 2)
        shared.task(shared.job, index, thread);
}

static void take_odd_turns(void) { take_turns(1); }

static void run(void *worker, uint32_t count, piq_task *task, void *job, uint32_t tasks) {
    (void)count;
    shared.task = task;
    shared.job = job;
    shared.tasks = tasks;
    wake(worker);
    take_turns(0);
    join(worker);
}

bool share_cores(piq_threads *threads) {
    if (threads->count < 2) return true;
    threads->run = run;
    threads->user = start_helper("piq rows", 0, take_odd_turns);
    return threads->user;
}

void let_idle(void) {
    static int64_t last;
    if (esp_timer_get_time() - last < IDLE_EVERY_MICROSECONDS) return;
    /* One tick may be over at once. */
    vTaskDelay(2);
    last = esp_timer_get_time();
}

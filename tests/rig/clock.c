/* Preloaded into a process, it shifts that one's wall clock by the seconds in a shared file. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int (*real)(clockid_t, struct timespec *);
static volatile int64_t *shift_s;

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!real) {
        int file = open(getenv("RIG_CLOCK"), O_RDONLY);
        shift_s = mmap(NULL, sizeof *shift_s, PROT_READ, MAP_SHARED, file, 0);
        close(file);
        real = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int outcome = real(clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += *shift_s;
    return outcome;
}

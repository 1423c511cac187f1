/* Preloaded, this has the disk under STASH_HOME refuse writes as a full one does.
 *
 * Writes are numbered from 0 over all threads. Those from FIRST_REFUSED up to LAST_REFUSED fail,
 * and the first of them creates the file that REFUSAL_MARK names. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long writes;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    if (value == NULL) abort();
    return value;
}

static bool is_refused(int file) {
    char link[64], path[4096] = {0};
    const char *home = setting("STASH_HOME");
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, home, strlen(home)) != 0) return false;

    long number = atomic_fetch_add(&writes, 1);
    if (number < atol(setting("FIRST_REFUSED")) || number > atol(setting("LAST_REFUSED"))) return false;
    close(creat(setting("REFUSAL_MARK"), 0600));
    errno = ENOSPC;
    return true;
}

ssize_t write(int file, const void *bytes, size_t count) {
    return is_refused(file) ? -1 : syscall(SYS_write, file, bytes, count);
}

ssize_t pwrite(int file, const void *bytes, size_t count, off_t at) {
    return is_refused(file) ? -1 : syscall(SYS_pwrite64, file, bytes, count, at);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t at) {
    return pwrite(file, bytes, count, at);
}

/* One copy in any of the vendors' forms, and what a vendor's file gives the scenarios. */
#ifndef COPY_H
#define COPY_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s:%d failed\n", __FILE__, __LINE__), exit(1)))
#define OK(call) REQUIRE((call) == 0)

/* A sum of these names a call. With UNSTATED, the vendor finds the direction out. OTHER asks for the
 * second function of a form, where the vendor has two. */
enum { SET = 0, GET = 1, ASYNC = 2, UNSTATED = 4, PER_THREAD = 8, OTHER = 16, FORMS = 32 };

struct array {
    char *start;
    size_t pitch, rows, x, y, z;
};

struct copy {
    int rank;
    size_t width, height, depth;
    struct array host, device;
    int form;
    void *stream;
};

/* The driver's function of this name. A program that is not linked to the driver opens it itself. */
#ifdef LINKED
#define FUNCTION(name) (&name)
#else
#define FUNCTION(name) ((__typeof__(&name))find(#name))
#endif

static void *find(const char *name) {
    void *function = dlsym(dlopen(getenv("STANDIN_DRIVER") ?: "libcuda.so.1", RTLD_NOW), name);
    REQUIRE(function);
    return function;
}

/* Makes the first device current on the calling thread. */
static void use_device(void);
static char *allocate_on_device(size_t bytes);
static char *allocate_pinned(size_t bytes);
static void *new_stream(void);
static void wait_for_device(void);
/* Takes the thread's last error, where the vendor's library keeps one. */
static int last_error(void);
static int issue(struct copy copy, struct array src, struct array dst);

#endif

/* Sends a panel of a column-major matrix to the device, and brings it back transposed.
 *
 *     cc panel.c $(pkg-config --cflags --libs wharf) -o panel
 */

#include <stdio.h>
#include <stdlib.h>
#include <wharf.h>

enum { ROWS = 300, COLS = 200, LDA = 512 };

static void check(wharf_status status) {
    if (status == WHARF_SUCCESS) return;
    fprintf(stderr, "%s\n", wharf_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    static double a[COLS][LDA], transposed[ROWS][COLS];
    for (int j = 0; j < COLS; j++)
        for (int i = 0; i < LDA; i++) a[j][i] = i + 1000.0 * j;

    /* With no GPU, this setting runs the program on host memory. */
    const int64_t settings[] = {WHARF_SETTING_BACKEND, WHARF_BACKEND_GPU_OR_HOST, 0};
    check(wharf_init_with(settings, NULL, NULL));

    wharf_queue_t queue;
    void *panel;
    check(wharf_queue_create(0, NULL, &queue));
    check(wharf_malloc(&panel, sizeof transposed));

    /* The upload returns at once. The download follows it on the queue, and blocks. */
    check(wharf_set_matrix_async(ROWS, COLS, sizeof(double), a, LDA, panel, ROWS, queue));
    check(wharf_get_transposed(ROWS, COLS, sizeof(double), panel, ROWS, transposed, COLS, queue));

    check(wharf_free(panel));
    check(wharf_queue_release(queue));
    check(wharf_finalize());

    int wrong = 0;
    for (int j = 0; j < COLS; j++)
        for (int i = 0; i < ROWS; i++) wrong += transposed[i][j] != a[j][i];
    printf("%d of %d elements are wrong.\n", wrong, ROWS * COLS);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Exchanges the halos of a periodic 3-D grid that lives on the ranks' devices, and checks every cell.
 *
 * Each rank has a cube of cells inside one layer of ghosts, and 26 neighbours: across its faces,
 * edges and corners. One prepared list brings all 26 pieces to the host, MPI swaps them, and another
 * list puts them into the ghosts. MPI sees host memory only, so it need not know about GPUs.
 *
 *     mpicc halo.c $(pkg-config --cflags --libs wharf) -o halo && mpirun -n 4 ./halo
 */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <wharf.h>

enum {
    N = 64,       /* a rank's own cells along each axis */
    SIDE = N + 2, /* and with the ghosts */
    CELLS = SIDE * SIDE * SIDE,
    GHOSTS = CELLS - N * N * N,
    NEIGHBOURS = 26,
    STEPS = 3
};

static const int64_t ELEMENT = sizeof(double);
static const int64_t GRID_STRIDES[3] = {sizeof(double), SIDE * sizeof(double), SIDE * SIDE * sizeof(double)};

/* This rank's place among the others. */
static MPI_Comm world;
static int dims[3], coords[3];

/* What is exchanged with one neighbour. Piece NEIGHBOURS - 1 - n lies opposite piece n. */
static struct piece {
    int neighbour, cells;
    double *outgoing, *incoming;
} pieces[NEIGHBOURS];

static void check(wharf_status status) {
    if (status == WHARF_SUCCESS) return;
    fprintf(stderr, "%s\n", wharf_last_error());
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static int32_t start_wharf(int rank) {
    /* With no GPU, this setting runs the program on host memory. */
    const int64_t settings[] = {WHARF_SETTING_BACKEND, WHARF_BACKEND_GPU_OR_HOST, 0};
    int32_t device;
    check(wharf_init_with(settings, NULL, NULL));
    check(wharf_device_for_rank(&device));
    check(wharf_set_device(device));

    struct wharf_device_properties properties = {.size = sizeof properties};
    check(wharf_device_get_properties(device, &properties));
    printf("Rank %d uses device %d, %s.\n", rank, (int)device, properties.name);
    return device;
}

/* Lays the pieces out in `messages`, and prepares the lists that move them from and to the grid. */
static void prepare(char *grid, double *messages, wharf_queue_t queue, wharf_list_t *pack, wharf_list_t *unpack) {
    struct wharf_transfer out[NEIGHBOURS] = {{0}}, in[NEIGHBOURS] = {{0}};
    for (int n = 0; n < NEIGHBOURS; n++) {
        int code = n < NEIGHBOURS / 2 ? n : n + 1; /* three digits of base 3, without the centre */
        int place[3], cells = 1;
        char *boundary = grid, *ghosts = grid;
        for (int axis = 0; axis < 3; axis++, code /= 3) {
            int side = code % 3 - 1, first = side > 0 ? N : 1, extent = side ? 1 : N;
            place[axis] = coords[axis] + side;
            boundary += first * GRID_STRIDES[axis];
            ghosts += (first + side) * GRID_STRIDES[axis];
            out[n].shape[axis] = in[n].shape[axis] = extent;
            out[n].src_strides[axis] = in[n].dst_strides[axis] = GRID_STRIDES[axis];
            out[n].dst_strides[axis] = in[n].src_strides[axis] = cells * ELEMENT;
            cells *= extent;
        }
        pieces[n] = (struct piece){.cells = cells, .outgoing = messages, .incoming = messages + GHOSTS};
        MPI_Cart_rank(world, place, &pieces[n].neighbour);
        messages += cells;

        out[n].rank = in[n].rank = 3;
        out[n].elem_bytes = in[n].elem_bytes = ELEMENT;
        out[n].src = boundary;
        out[n].dst = pieces[n].outgoing;
        in[n].src = pieces[n].incoming;
        in[n].dst = ghosts;
    }
    check(wharf_list_create(NEIGHBOURS, out, queue, pack));
    check(wharf_list_create(NEIGHBOURS, in, queue, unpack));
}

/* Later work on the queue sees the new ghosts. The blocking pack waits for the last step's unpack,
 * so the incoming messages are free to be overwritten. */
static void exchange(wharf_list_t pack, wharf_list_t unpack, wharf_queue_t queue) {
    MPI_Request requests[2 * NEIGHBOURS];
    check(wharf_list_run(pack, queue));
    for (int n = 0; n < NEIGHBOURS; n++) {
        const struct piece *p = &pieces[n];
        MPI_Irecv(p->incoming, p->cells, MPI_DOUBLE, p->neighbour, NEIGHBOURS - 1 - n, world, &requests[2 * n]);
        MPI_Isend(p->outgoing, p->cells, MPI_DOUBLE, p->neighbour, n, world, &requests[2 * n + 1]);
    }
    MPI_Status statuses[2 * NEIGHBOURS];
    MPI_Waitall(2 * NEIGHBOURS, requests, statuses);
    check(wharf_list_run_async(unpack, queue));
}

/* A value that no other cell of the whole grid has, at this step or any other. */
static double expected(int step, int cell) {
    double value = step;
    for (int axis = 0; axis < 3; axis++, cell /= SIDE) {
        int whole = dims[axis] * N;
        value = value * whole + (coords[axis] * N + cell % SIDE - 1 + whole) % whole;
    }
    return value;
}

int main(int argc, char **argv) {
    /* Wharf's workers never call MPI. */
    int rank, ranks, threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 3, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){1, 1, 1}, 0, &world);
    MPI_Comm_rank(world, &rank);
    MPI_Cart_coords(world, rank, 3, coords);

    wharf_queue_t queue;
    wharf_list_t pack, unpack;
    void *grid, *messages;
    check(wharf_queue_create(start_wharf(rank), NULL, &queue));
    check(wharf_malloc(&grid, CELLS * ELEMENT));
    check(wharf_malloc_pinned(&messages, 2 * GHOSTS * ELEMENT));
    check(wharf_fill_vector(CELLS, ELEMENT, &(double){-1}, grid, 1, queue));
    prepare(grid, messages, queue, &pack, &unpack);

    static double host[CELLS];
    const int64_t own[3] = {N, N, N}, first = 1 + SIDE + SIDE * SIDE;
    long wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        /* In place of a solver's kernel, this writes the rank's own cells and leaves the ghosts. */
        for (int cell = 0; cell < CELLS; cell++) host[cell] = expected(step, cell);
        check(wharf_set_strided(3, own, ELEMENT, host + first, GRID_STRIDES, (double *)grid + first,
                                GRID_STRIDES, queue));

        exchange(pack, unpack, queue);

        for (int cell = 0; cell < CELLS; cell++) host[cell] = -1;
        check(wharf_get_vector(CELLS, ELEMENT, grid, 1, host, 1, queue));
        for (int cell = 0; cell < CELLS; cell++) wrong += host[cell] != expected(step, cell);
    }

    check(wharf_list_release(pack));
    check(wharf_list_release(unpack));
    check(wharf_free_pinned(messages));
    check(wharf_free(grid));
    check(wharf_queue_release(queue));
    check(wharf_finalize());

    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, world);
    if (rank == 0)
        printf("%ld cells are wrong after %d exchanges among %d x %d x %d ranks.\n", wrong, STEPS, dims[0],
               dims[1], dims[2]);
    MPI_Comm_free(&world);
    MPI_Finalize();
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

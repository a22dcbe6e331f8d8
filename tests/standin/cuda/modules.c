/* Modules of PTX and cubins, and launches. An image is only read for its target and its kernels' names. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "front.h"

/* The C library of older Jetsons does not have this number. */
#ifndef EM_CUDA
#define EM_CUDA 190
#endif

enum { PARAM_END, PARAM_BUFFER_POINTER, PARAM_BUFFER_SIZE };
enum { MAX_THREADS = 1024 };
enum { JIT_INPUT_PTX = 1 };
enum { JIT_ERROR_LOG_BUFFER = 5, JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6 };
enum { FUNC_SHARED_SIZE_BYTES = 1, FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };

enum { CUBIN_ABI_WITH_NOTES = 8 };

/* Returns a section as a string that the caller frees, with a space for each NUL. */
static char *section_text(const Elf64_Ehdr *header, unsigned index) {
    const Elf64_Shdr *section = (const Elf64_Shdr *)((const char *)header + header->e_shoff) + index;
    char *text = engine_zeroed(section->sh_size + 1);
    memcpy(text, (const char *)header + section->sh_offset, section->sh_size);
    for (size_t i = 0; i < section->sh_size; i++) text[i] = text[i] ? text[i] : ' ';
    return text;
}

/* The major version of the ptxas that made a cubin. The newer ABI has it in a note, and the older in the header. */
static unsigned toolkit_of(const Elf64_Ehdr *header) {
    if (header->e_ident[EI_ABIVERSION] < CUBIN_ABI_WITH_NOTES) return header->e_version / 10;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)((const char *)header + header->e_shoff);
    unsigned major = 0;
    for (unsigned i = 0; i < header->e_shnum && !major; i++) {
        if (sections[i].sh_type != SHT_NOTE) continue;
        char *note = section_text(header, i);
        const char *release = strstr(note, "release ");
        if (release) sscanf(release, "release %u", &major);
        free(note);
    }
    if (!major) engine_die("a cubin does not name its ptxas");
    return major;
}

static bool is_tegra(unsigned capability) {
    return capability == 53 || capability == 62 || capability == 72 || capability == 87 || capability == 101 ||
           capability == 110;
}

/* A driver refuses a cubin from a later major version of CUDA. A cubin runs on the later minor versions of its
 * architecture, unless it or the device is a Jetson's. */
static CUresult load_cubin(struct module **module, const Elf64_Ehdr *header) {
    REQUIRE((uintptr_t)header % _Alignof(Elf64_Ehdr) == 0);
    if (header->e_machine != EM_CUDA || toolkit_of(header) > VERSION / 1000) return CUDA_ERROR_INVALID_IMAGE;
    const unsigned target = header->e_flags >> (header->e_ident[EI_ABIVERSION] < CUBIN_ABI_WITH_NOTES ? 0 : 8) & 0xff;
    const unsigned device = engine_settings.capability;
    const bool earlier_minor = target / 10 == device / 10 && target < device && !is_tegra(target) && !is_tegra(device);
    if (target != device && !earlier_minor) return CUDA_ERROR_NO_BINARY_FOR_GPU;

    /* Each kernel has a section with its name. */
    char *names = section_text(header, header->e_shstrndx);
    const enum outcome outcome = engine_load(front_device(), names, module);
    free(names);
    return front_code(outcome);
}

static CUresult check_ptx(const char *image) {
    /* The real driver reads this variable too. */
    if (getenv("CUDA_DISABLE_PTX_JIT")) return CUDA_ERROR_JIT_COMPILATION_DISABLED;
    const char *target = strstr(image, ".target sm_");
    unsigned oldest;
    if (!target || sscanf(target, ".target sm_%u", &oldest) != 1) return CUDA_ERROR_INVALID_PTX;
    return engine_settings.capability < oldest ? CUDA_ERROR_INVALID_PTX : CUDA_SUCCESS;
}

static CUresult load(struct module **module, const char *image) {
    if (strncmp(image, ELFMAG, SELFMAG) == 0) return load_cubin(module, (const Elf64_Ehdr *)image);
    TRY(check_ptx(image));
    return front_code(engine_load(front_device(), image, module));
}

/* The linker's output is a copy of its PTX. It takes for as long as the streams are held. */
struct linker {
    char *image;
};

CUresult cuLinkCreate_v2(unsigned count, unsigned *options, void **values, struct linker **linker) {
    ENTER(NO_CAPTURE);
    REQUIRE(count == 0 && !options && !values);
    *linker = engine_zeroed(sizeof **linker);
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData_v2(struct linker *linker, unsigned kind, const char *image, size_t bytes, const char *name,
                          unsigned count, unsigned *options, void **values) {
    ENTER(NO_CAPTURE);
    REQUIRE(kind == JIT_INPUT_PTX && name && count == 0 && !options && !values && !linker->image);
    REQUIRE(memchr(image, 0, bytes));
    TRY(check_ptx(image));
    engine_wait_while_held();
    linker->image = memcpy(engine_zeroed(bytes), image, bytes);
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(struct linker *linker, void **cubin, size_t *bytes) {
    ENTER(NO_CAPTURE);
    REQUIRE(linker->image);
    *cubin = linker->image;
    *bytes = strlen(linker->image) + 1;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(struct linker *linker) {
    /* If a test makes this call fail, the linker stays the driver's, and is not the caller's leak. */
    static __attribute__((used)) struct linker *_Atomic refused;
    refused = linker;
    ENTER(NO_CAPTURE);
    refused = NULL;
    free(linker->image);
    free(linker);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(struct module **module, const char *image) {
    ENTER(NO_CAPTURE);
    return load(module, image);
}

/* The log quotes the image's last line, as a compiler would the one at fault. */
CUresult cuModuleLoadDataEx(struct module **module, const char *image, unsigned count, unsigned *options,
                            void **values) {
    ENTER(NO_CAPTURE);
    REQUIRE(count == 2 && options[0] == JIT_ERROR_LOG_BUFFER && options[1] == JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    const CUresult result = load(module, image);
    const char *line = strrchr(image, '\n');
    if (result == CUDA_ERROR_INVALID_PTX) {
        snprintf(values[0], (uintptr_t)values[1], "ptxas fatal   : Parsing error near '%s'\nptxas fatal   : Aborted\n",
                 line ? line + 1 : image);
    }
    return result;
}

CUresult cuModuleUnload(void *module) {
    ENTER(NO_CAPTURE);
    engine_destroy(module, MODULE);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(struct function **function, void *module, const char *name) {
    ENTER(NO_CAPTURE);
    return front_code(engine_function(engine_use(module, MODULE), name, function));
}

CUresult cuFuncGetAttribute(int *value, unsigned attribute, struct function *function) {
    ENTER(NO_CAPTURE);
    REQUIRE(attribute == FUNC_SHARED_SIZE_BYTES && engine_shared_limit(function));
    *value = 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(struct function *function, unsigned attribute, int value) {
    ENTER(NO_CAPTURE);
    REQUIRE(attribute == FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0);
    *engine_shared_limit(function) = value;
    return CUDA_SUCCESS;
}

#if VERSION >= 12040
CUresult cuFuncLoad(struct function *function) {
    ENTER(NO_CAPTURE);
    return function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
#endif

/* Wharf's own launches have one-dimensional grids, no shared memory, and their arguments in a buffer. */
CUresult cuLaunchKernel(struct function *function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes, void *handle,
                        void **parameters, void **extra) {
    ENTER_STREAM(A_CONTEXT, handle);
    if (!extra) {
        REQUIRE((uint64_t)threads * block_y * block_z <= MAX_THREADS);
        const struct geometry geometry = {{blocks, grid_y, grid_z}, {threads, block_y, block_z}, shared_bytes};
        return front_code(engine_launch_list(stream, function, geometry, parameters));
    }
    REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && shared_bytes == 0);
    REQUIRE(threads <= MAX_THREADS && (uint64_t)blocks * threads <= UINT32_MAX && !parameters);
    const void *arguments = NULL;
    const size_t *bytes = NULL;
    for (; (uintptr_t)extra[0] != PARAM_END; extra += 2) {
        if ((uintptr_t)extra[0] == PARAM_BUFFER_POINTER) arguments = extra[1];
        else if ((uintptr_t)extra[0] == PARAM_BUFFER_SIZE) bytes = extra[1];
        else return CUDA_ERROR_INVALID_VALUE;
    }
    REQUIRE(arguments && bytes);
    return front_code(engine_launch(stream, function, blocks * threads, arguments, *bytes));
}

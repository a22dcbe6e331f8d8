/* The pointer queries of HSA, the runtime under HIP. A search of the real libamdhip64 finds them in
 * the library that it links. Agent 1 is the processor, and the devices follow it. */
#include <hsa/hsa_ext_amd.h>

#include "front.h"

enum { PROCESSOR = 1, FIRST_GPU };

#define ENTER_HSA \
    LOCKED;       \
    if (engine_call(__func__) != 0) return HSA_STATUS_ERROR

hsa_status_t hsa_amd_pointer_info(const void *address, hsa_amd_pointer_info_t *found, void *(*allocate)(size_t),
                                  uint32_t *count, hsa_agent_t **agents) {
    ENTER_HSA;
    if (found->size != sizeof *found || allocate || count || agents) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    const struct region *region = engine_region((uintptr_t)address);
    found->type = region ? HSA_EXT_POINTER_TYPE_HSA : HSA_EXT_POINTER_TYPE_UNKNOWN;
    if (!region) return HSA_STATUS_SUCCESS;
    found->agentBaseAddress = found->hostBaseAddress = (void *)region->start;
    found->sizeInBytes = region->bytes;
    found->agentOwner.handle = engine_is(region, DEVICE_MEMORY) ? FIRST_GPU + region->object.device : PROCESSOR;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
    ENTER_HSA;
    if (agent.handle < PROCESSOR) return HSA_STATUS_ERROR_INVALID_AGENT;
    const bool gpu = agent.handle != PROCESSOR;
    switch ((unsigned)attribute) {
    case HSA_AGENT_INFO_DEVICE: *(hsa_device_type_t *)value = gpu ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU; break;
    case HSA_AMD_AGENT_INFO_DOMAIN: *(uint32_t *)value = 0; break;
    case HSA_AMD_AGENT_INFO_BDFID: *(uint32_t *)value = gpu ? (FIRST_BUS + agent.handle - FIRST_GPU) << 8 : 0; break;
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    return HSA_STATUS_SUCCESS;
}

//! Asks HSA, the runtime under HIP, about memory that HIP did not allocate.
//!
//! HIP puts all that others allocate through HSA, as OpenMP offload does, in one allocation without
//! bounds on device 0. With XNACK on, ROCm 5 puts pageable memory there too.

use std::{mem, ptr};

use cty::c_void;
use wharf_core::platform::{Memory, Region};
use wharf_core::{Result, Status, error};
use wharf_shim::Codes;

use crate::Hip;
use crate::api::{self, Hsa, hsa_agent_t, hsa_amd_pointer_info_t};

/// The function with which HSA would allocate a list of agents.
pub(crate) type Allocator = Option<extern "C" fn(usize) -> *mut c_void>;

impl Codes for Hsa {
    const STATUSES: &[(u32, Status)] = &[];
}

impl Hip {
    /// The true owner and bounds of an address in HIP's allocation without bounds.
    pub(crate) fn foreign_region(&self, at: usize) -> Result<Region> {
        let hsa = self.hsa.as_ref().map_err(|name| {
            error!(NotSupported, "HIP did not allocate {at:#x}, and there is no {name}")
        })?;
        // SAFETY: the struct is all integers and raw pointers.
        let mut info: hsa_amd_pointer_info_t = unsafe { mem::zeroed() };
        info.size = size_of_val(&info) as u32;
        let (address, count, agents) =
            (ptr::without_provenance(at), ptr::null_mut(), ptr::null_mut());
        // SAFETY: `info` is writable and has its size, and no list is asked for.
        unsafe { hsa.hsa_amd_pointer_info(address, &mut info, None, count, agents) }.check()?;
        if let api::HSA_EXT_POINTER_TYPE_UNKNOWN | api::HSA_EXT_POINTER_TYPE_LOCKED = info.r#type {
            return Ok(Region::PAGEABLE);
        }
        let (start, memory) = (info.agentBaseAddress.addr(), self.memory_of(hsa, info.agentOwner)?);
        Ok(Region::new(memory, Region::bounds_around(at, start, info.sizeInBytes)))
    }

    /// The kind of memory that an agent owns.
    fn memory_of(&self, hsa: &Hsa, agent: hsa_agent_t) -> Result<Memory> {
        let get = |attribute| {
            let mut value = 0u32;
            // SAFETY: `value` is writable, and each attribute below has 32 bits.
            unsafe { hsa.hsa_agent_get_info(agent, attribute, (&raw mut value).cast()) }.check()?;
            Ok(value)
        };
        // No device need have been given access to a processor's memory.
        if get(api::HSA_AGENT_INFO_DEVICE)? == api::HSA_DEVICE_TYPE_CPU {
            return Ok(Memory::Unknown);
        }
        let (domain, id) =
            (get(api::HSA_AMD_AGENT_INFO_DOMAIN)?, get(api::HSA_AMD_AGENT_INFO_BDFID)?);
        let pci =
            format!("{domain:04x}:{:02x}:{:02x}.{:x}\0", id >> 8 & 0xff, id >> 3 & 0x1f, id & 7);
        let (mut device, hidden) = (0, "the memory belongs to a GPU that HIP does not list");
        // SAFETY: `device` is writable, and `pci` ends with a NUL.
        unsafe { self.api.hipDeviceGetByPCIBusId(&mut device, pci.as_ptr().cast()) }
            .meaning(&[api::hipErrorInvalidValue], Status::InvalidPointer, hidden)?
            .check()?;
        Ok(Memory::Device(device.cast_unsigned()))
    }
}
